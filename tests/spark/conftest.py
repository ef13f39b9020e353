import shutil
import socket
import sys
import warnings

import pytest


@pytest.fixture(autouse=True)
def _ignore_pysparks_warnings():
    # PySpark warns about pandas 3, and leaves its sockets to the garbage collector.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support")
    warnings.filterwarnings("ignore", category=ResourceWarning)


@pytest.fixture(scope="session")
def connect_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="package")
def cluster(connect_port, tmp_path_factory):
    """Two executor processes and a Spark Connect server, on loopback."""
    with warnings.catch_warnings(action="ignore"), pytest.MonkeyPatch.context() as patch:
        sql = pytest.importorskip("pyspark.sql", reason='needs the "spark" extra')
        if not shutil.which("java"):
            pytest.skip("Spark needs Java")
        from pyspark.find_spark_home import _find_spark_home

        folder = tmp_path_factory.mktemp("spark")
        patch.setenv("SPARK_HOME", _find_spark_home())
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.master": "local-cluster[2,1,2048]",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": connect_port,
            "spark.sql.warehouse.dir": str(folder),
            "spark.sql.session.timeZone": "Asia/Tokyo",
            "spark.locality.wait": "0",
        }
        session = sql.SparkSession.builder.config(map=settings).getOrCreate()
    yield session
    with warnings.catch_warnings(action="ignore"):
        session.stop()


@pytest.fixture
def spark(cluster, monkeypatch):
    """Small tables are shuffled over several partitions, and nothing may stay persisted."""
    monkeypatch.setattr("modelgate.spark.frames.PARTITION_ROWS", 1000)
    yield cluster
    assert cluster._jsparkSession.sharedState().cacheManager().isEmpty()
