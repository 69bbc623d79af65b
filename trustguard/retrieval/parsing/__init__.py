"""From the pages of a PDF or text file to numbered clauses."""
