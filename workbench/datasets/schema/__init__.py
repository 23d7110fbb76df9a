"""Schema inference and parsing: from a raw table in any file format to typed columns with roles."""
