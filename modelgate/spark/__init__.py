"""The same gate on Apache Spark, through the DataFrame API alone."""
