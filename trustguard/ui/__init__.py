"""Who is visiting, shared widgets and figures. The only Streamlit imports in the package."""
