"""Linear regression as Hops's scripts did it: yarntf, and no --strategy.

The model has one weight for each worker, and only that worker's data moves it.
So the model comes out right only if every worker contributed.
"""

import argparse
import os
import sys
import time

import tensorflow.compat.v1 as tf
import yarntf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument(
        "--patience", type=float, default=60, help="seconds to wait for a worker"
    )
    args = parser.parse_args()

    tf.disable_eager_execution()
    cluster, server = yarntf.createClusterServer()
    if os.environ["YARNTF_JOB_NAME"] == "ps":
        server.join()
    index = int(os.environ["YARNTF_TASK_INDEX"])
    workers = cluster.num_tasks("worker")

    device = f"/job:worker/task:{index}"
    with tf.device(
        tf.train.replica_device_setter(cluster=cluster, worker_device=device)
    ):
        weights = tf.get_variable("weights", initializer=tf.zeros(workers))
        x = tf.random.normal([64, 1]) * tf.one_hot(index, workers)
        error = weights - tf.range(1.0, workers + 1.0)
        loss = tf.reduce_mean(tf.linalg.matvec(x, error) ** 2)
        step = tf.train.GradientDescentOptimizer(0.2, use_locking=True).minimize(loss)
        ready = tf.is_variable_initialized(weights)

    # Without the filter, a session waits for workers that have already left.
    config = tf.ConfigProto(device_filters=["/job:ps", device])
    deadline = time.monotonic() + args.patience
    with tf.Session(server.target, config=config) as session:
        if index == 0:
            session.run(weights.initializer)
        while not session.run(ready) and time.monotonic() < deadline:
            time.sleep(0.1)
        for _ in range(args.steps):
            session.run(step)
        while index == 0:
            learnt = session.run(weights)
            idle = [i for i in range(workers) if not abs(learnt[i] - (i + 1)) < 0.05]
            if not idle:
                print(f"all {workers} workers contributed: the weights are {learnt}")
                break
            if time.monotonic() > deadline:
                sys.exit(f"workers {idle} did not contribute: the weights are {learnt}")
            time.sleep(0.1)


if __name__ == "__main__":
    main()
