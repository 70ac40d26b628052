package bench;

import static bench.Workload.HOSTS;
import static bench.Workload.scatter;

import java.util.List;
import java.util.function.IntConsumer;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.client.api.AMRMClient;

/** Workloads that take back what they did. */
final class Churn {
  /** Makes n changes, with a heartbeat after each batch, and returns how many containers completed. */
  static int inBatches(AMRMClient<Task> rm, int n, IntConsumer change) throws Exception {
    int completed = 0;
    for (int i = 0; i < n; i++) {
      change.accept(i);
      if ((i + 1) % Workload.BATCH == 0 || i + 1 == n) {
        completed += rm.allocate(0).getCompletedContainersStatuses().size();
      }
    }
    return completed;
  }

  static void cancel(Round round, AMRMClient<Task> rm) throws Exception {
    round.measure(() -> {
      var tasks = new Task[round.n];
      for (int i = 0; i < round.n; i++) {
        tasks[i] = Asks.ON_HOSTS.request(i, round.n);
        rm.addContainerRequest(tasks[i]);
      }
      rm.allocate(0);
      inBatches(rm, round.n, i -> rm.removeContainerRequest(tasks[scatter(i, round.n)]));
    });
  }

  static void release(Round round, AMRMClient<Task> rm) throws Exception {
    List<Container> held = Asks.hold(rm, round.n);
    round.measure(() -> {
      int completed = inBatches(rm, round.n, i -> rm.releaseAssignedContainer(held.get(scatter(i, round.n)).getId()));
      Round.check(completed == round.n, "not every container completed");
    });
  }

  static void blacklist(Round round, AMRMClient<Task> rm) throws Exception {
    round.measure(() -> inBatches(rm, round.n, i -> {
      List<String> host = List.of(HOSTS[scatter(i, HOSTS.length)]);
      if (i / HOSTS.length % 2 == 0) {
        rm.updateBlacklist(host, null);
      } else {
        rm.updateBlacklist(null, host);
      }
    }));
  }
}
