"""Linear regression under MultiWorkerMirroredStrategy: --strategy mirrored.

The model has one weight for each worker, and only that worker's data moves it.
So the model comes out right only if every worker contributed.
"""

import argparse
import os
import sys
import time

import tensorflow as tf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--pause", type=float, default=0, help="seconds per step")
    args = parser.parse_args()

    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    workers = strategy.cluster_resolver.cluster_spec().num_tasks("worker")
    index = strategy.cluster_resolver.task_id
    truth = tf.range(1.0, workers + 1.0)
    with strategy.scope():
        weights = tf.Variable(tf.zeros(workers), aggregation=tf.VariableAggregation.SUM)

    def learn() -> tf.Tensor:
        x = tf.random.normal([64, 1]) * tf.one_hot(index, workers)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.linalg.matvec(x, weights - truth) ** 2)
        rate = 0.2 * workers / strategy.num_replicas_in_sync
        weights.assign_sub(rate * tape.gradient(loss, weights))
        return loss

    @tf.function
    def step() -> tf.Tensor:
        return strategy.reduce("MEAN", strategy.run(learn), axis=None)

    summaries = None
    if "YARNTF_TENSORBOARD" in os.environ:
        summaries = tf.summary.create_file_writer(os.environ["YARNTF_TB_DIR"])
    for n in range(args.steps):
        loss = float(step())
        if n % 10 == 0:
            print(f"step {n}: loss {loss:.6f}")
            if summaries:
                with summaries.as_default():
                    tf.summary.scalar("loss", loss, step=n)
                summaries.flush()
        time.sleep(args.pause)

    learnt = weights.numpy()
    idle = [i for i in range(workers) if not abs(learnt[i] - (i + 1)) < 0.05]
    if idle:
        sys.exit(f"workers {idle} did not contribute: the weights are {learnt}")
    print(f"all {workers} workers contributed: the weights are {learnt.round(2)}")


if __name__ == "__main__":
    main()
