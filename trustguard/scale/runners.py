"""Where tasks run. A task is a function of a number that reads and writes files, so either place will do."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from trustguard.errors import InputError
from trustguard.progress import Progress

Task = Callable[[int], Any]
Runner = Callable[[str, Task, int], list[Any]]
"""Runs a named stage's task for each number below a count, and gives the results in order."""
_MAX_THREADS = 4


@contextmanager
def runner(spark: str | None, progress: Progress) -> Iterator[Runner]:
    if spark is None:
        yield partial(_in_threads, progress)
        return
    context = _spark_context(spark)
    try:
        yield partial(_on_spark, context, progress)
    finally:
        context.stop()


def _in_threads(progress: Progress, stage: str, task: Task, count: int) -> list[Any]:
    progress(stage, 0)
    results = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for result in pool.map(task, range(count)):
            results.append(result)
            progress(stage, len(results) / count)
    return results


def _on_spark(context: Any, progress: Progress, stage: str, task: Task, count: int) -> list[Any]:
    progress(stage)
    context.setJobDescription(stage)
    results = context.parallelize(range(count), count).map(partial(_returning_bad_input, task)).collect()
    for result in results:
        if isinstance(result, InputError):
            raise result
    return results


def _returning_bad_input(task: Task, number: int) -> Any:
    """Spark would retry a task that raises, and then bury the message in a Java traceback."""
    try:
        return task(number)
    except InputError as error:
        return error


def _spark_context(master: str) -> Any:
    try:
        from py4j.protocol import Py4JError
        from pyspark import SparkConf, SparkContext
        from pyspark.errors import PySparkRuntimeError
    except ImportError as error:
        raise InputError("--spark needs the spark extra. Install TrustGuard with [spark].") from error
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = SparkConf().setMaster(master).setAppName("TrustGuard")
    settings.setIfMissing("spark.log.level", "ERROR").setIfMissing("spark.ui.enabled", "false")
    settings.setIfMissing("spark.ui.showConsoleProgress", "false")
    # Spark already runs a task on each core.
    settings.setIfMissing("spark.executorEnv.POLARS_MAX_THREADS", "1")
    try:
        return SparkContext(conf=settings)
    except (Py4JError, PySparkRuntimeError) as error:
        raise InputError(
            f"Spark did not start with master '{master}'. Check it, and that Java 17 or newer is there."
        ) from error
