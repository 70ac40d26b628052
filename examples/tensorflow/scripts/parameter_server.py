"""Linear regression under ParameterServerStrategy: --strategy parameter-server.

The model has one weight for each worker, and only that worker's data moves it.
So the model comes out right only if every worker contributed.
"""

import argparse
import sys
import time

import tensorflow as tf

Resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver


def serve() -> None:
    """Do what the chief sends, until the job stops this task."""
    resolver = Resolver()
    tf.distribute.Server(
        resolver.cluster_spec(),
        job_name=resolver.task_type,
        task_index=resolver.task_id,
    ).join()


def coordinate(rate: float, rounds: int, pause: float, patience: float) -> None:
    resolver = Resolver()
    workers = resolver.cluster_spec().num_tasks("worker")
    strategy = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    truth = tf.range(1.0, workers + 1.0)
    with strategy.scope():
        weights = tf.Variable(tf.zeros(workers))

    def own_data() -> tf.data.Dataset:
        index = tf.distribute.coordinator.experimental_get_current_worker_index()
        column = tf.one_hot(index, workers)
        noise = tf.random.normal([16, 64, 1])
        return tf.data.Dataset.from_tensor_slices(noise * column).repeat()

    def learn(x: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.linalg.matvec(x, weights - truth) ** 2)
        weights.assign_sub(rate * tape.gradient(loss, weights))

    @tf.function
    def step(batches: tf.distribute.DistributedIterator) -> None:
        strategy.run(learn, args=(next(batches),))

    def idle() -> list[int]:
        learnt = weights.numpy()
        return [i for i in range(workers) if not abs(learnt[i] - (i + 1)) < 0.05]

    # Steps go to whichever worker is free, so one that is away is waited for.
    batches = iter(coordinator.create_per_worker_dataset(own_data))
    done, deadline = 0, time.monotonic() + rounds * pause + patience
    while done < rounds or (idle() and time.monotonic() < deadline):
        for _ in range(4 * workers):
            coordinator.schedule(step, args=(batches,))
        coordinator.join()
        if done < rounds:
            print(f"round {done}: the weights are {weights.numpy().round(2)}")
        time.sleep(pause if done < rounds else 0.1)
        done += 1

    learnt = weights.numpy().round(2)
    if idle():
        sys.exit(f"workers {idle()} did not contribute: the weights are {learnt}")
    print(f"all {workers} workers contributed: the weights are {learnt}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=0.2, help="of learning")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--pause", type=float, default=0, help="seconds per round")
    parser.add_argument(
        "--patience", type=float, default=60, help="seconds to wait for a worker"
    )
    args = parser.parse_args()
    if Resolver().task_type == "chief":
        coordinate(args.rate, args.rounds, args.pause, args.patience)
    elif Resolver().task_type != "evaluator":
        serve()


if __name__ == "__main__":
    main()
