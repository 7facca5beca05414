"""Makes the files beside it, so that the tests need not start Spark for them.

spark-submit --master 'local[1]' --jars spark-avro_2.13-VERSION.jar make.py
"""

import shutil
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

ROWS = """
    SELECT 1 AS id, -19.90 AS price, '100000000000000000000000000000000000000000000000001' AS wide,
        TIMESTAMP '2023-11-05 05:30:00.007Z' AS at, DATE '1969-12-31' AS day,
        '05:30:00.007' AS clock, '123e4567-e89b-42d3-a456-426614174000' AS ref, 'open' AS state,
        array(array(2, 1), array(), array(3)) AS grid, array('b', 'a', 'b') AS tags,
        map('y', 0.5F, 'x', 2.0F) AS scores, named_struct('zip', 7, 'city', string(null)) AS home
    UNION ALL SELECT 2, null, null, null, null, null, null, null, null, null, null, null
"""

OLD_ROWS = """
    SELECT array(DATE '0001-01-01', DATE '1000-03-01', DATE '1582-10-04', DATE '1582-10-15') AS v,
        array(TIMESTAMP '0001-01-01 05:30:00.007', TIMESTAMP '1899-12-31 23:00:00') AS at
"""


def save(name, rows):
    with tempfile.TemporaryDirectory() as folder:
        writer = spark.sql(rows).coalesce(1).write.format(name.split(".")[1])
        writer.mode("overwrite").save(folder)
        shutil.copy(next(Path(folder).glob("part-*")), Path(__file__).with_name(name))


spark = SparkSession.builder.config("spark.ui.enabled", False).getOrCreate()
for name, legacy in [("default.parquet", False), ("legacy.parquet", True), ("default.avro", False)]:
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
    save(name, ROWS)

spark.conf.set("spark.sql.session.timeZone", "UTC")
for kind in ["datetime", "int96"]:
    spark.conf.set(f"spark.sql.parquet.{kind}RebaseModeInWrite", "LEGACY")
save("julian.parquet", OLD_ROWS)
