"""Reading tables and joining them to the genotyped samples."""
