"""Reading and writing tables, column roles, profiles and the transaction simulator."""
