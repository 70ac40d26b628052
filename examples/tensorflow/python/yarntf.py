"""The two calls of Hops's yarntf, answered from TF_CONFIG.

The task's wrapper has met the other tasks before the script starts, so neither
call uses the network to find them.
"""

import json
import os

import tensorflow as tf

__all__ = ["createClusterServer", "createClusterSpec"]


def createClusterSpec(
    am_address: object = None,
    application_id: object = None,
    job_name: object = None,
    task_index: object = None,
) -> tf.train.ClusterSpec:
    """Return the job's cluster. The arguments are Hops's, and are not needed."""
    # As in Hops, there is a job "ps" even if it has no task.
    return tf.train.ClusterSpec({"ps": [], **json.loads(_config())["cluster"]})


def createClusterServer() -> "tuple[tf.train.ClusterSpec, tf.distribute.Server]":
    """Start this task's server, and return the cluster and the server."""
    cluster = createClusterSpec()
    task = json.loads(_config())["task"]
    server = tf.distribute.Server(
        cluster,
        job_name=task["type"],
        task_index=task["index"],
        protocol=os.environ.get("YARNTF_PROTOCOL"),
    )
    return cluster, server


def _config() -> str:
    if "TF_CONFIG" not in os.environ:
        raise RuntimeError("TF_CONFIG is not set: yarntf works only in a job's task")
    return os.environ["TF_CONFIG"]
