"""The two papers as data: their printed numbers, and the cells behind each table and figure."""
