"""Lists as tables: in a frame, or in CSV, JSON Lines or Parquet files."""
