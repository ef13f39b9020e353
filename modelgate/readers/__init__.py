"""Where tables come from: files, folders, buckets, databases and frames in memory."""
