//! What Parquet and Arrow files say about their own columns.
