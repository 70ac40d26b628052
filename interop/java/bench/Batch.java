package bench;

import static bench.Workload.PRIORITY;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntUnaryOperator;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.NMClient;

/**
 * An AM that runs "true" for each task. It removes each request before its next heartbeat, which
 * causes the least surplus that AMRMClient allows, and releases what surplus there is.
 *
 * @param gapMillis the time before the ith task arrives
 */
record Batch(int tasks, IntUnaryOperator gapMillis, int heartbeatMillis, int idleMillis) {
  private static final Resource SIZE = Resource.newInstance(128, 1);

  void run(AMRMClient<Task> rm) throws Exception {
    try (NMClient nm = NMClient.createNMClient(); var pool = Executors.newFixedThreadPool(4)) {
      nm.init(new Configuration(rm.getConfig()));
      nm.start();
      nm.cleanupRunningContainersOnStop(false);
      var running = new HashSet<ContainerId>();
      var starts = new ArrayList<Future<?>>();
      long due = System.currentTimeMillis() + gapMillis.applyAsInt(0);
      for (int arrived = 0, done = 0; done < tasks; ) {
        for (; arrived < tasks && due <= System.currentTimeMillis(); due += gapMillis.applyAsInt(++arrived)) {
          rm.addContainerRequest(new Task(SIZE, null, PRIORITY, 0));
        }
        var reply = rm.allocate(0);
        for (Container container : reply.getAllocatedContainers()) {
          Task task = Asks.ANYWHERE.match(rm, container);
          if (task == null) {
            rm.releaseAssignedContainer(container.getId());
            continue;
          }
          rm.removeContainerRequest(task);
          running.add(container.getId());
          starts.add(pool.submit(() ->
              nm.startContainer(container, ContainerLaunchContext.newInstance(null, null, List.of("true"), null, null, null))));
        }
        for (ContainerStatus status : reply.getCompletedContainersStatuses()) {
          if (running.remove(status.getContainerId())) {
            Round.check(status.getExitStatus() == 0, status.getDiagnostics());
            done++;
          }
        }
        for (Future<?> start : starts) {
          if (start.isDone()) {
            start.get();
          }
        }
        if (done < tasks) {
          Thread.sleep(heartbeatMillis);
        }
      }
    }
    for (int idle = 0; idle < idleMillis; idle += heartbeatMillis) {
      Thread.sleep(heartbeatMillis);
      rm.allocate(0);
    }
  }
}
