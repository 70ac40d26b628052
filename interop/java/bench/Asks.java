package bench;

import static bench.Workload.PRIORITY;
import static bench.Workload.SIZE;

import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.client.api.AMRMClient;

/** The kinds of request, each with the cheapest way to match a container to one. */
enum Asks {
  ANYWHERE {
    Task request(int i, int n) {
      return new Task(SIZE, null, PRIORITY, 0);
    }

    Task match(AMRMClient<Task> rm, Container container) {
      return oldestAt(rm, container, ResourceRequest.ANY);
    }
  },
  WITH_ID {
    Task request(int i, int n) {
      return new Task(SIZE, null, PRIORITY, i + 1);
    }
  },
  ON_HOSTS {
    Task request(int i, int n) {
      return new Task(SIZE, Workload.replicas(i), PRIORITY, 0);
    }

    Task match(AMRMClient<Task> rm, Container container) {
      String host = container.getNodeId().getHost();
      Task task = oldestAt(rm, container, host);
      if (task == null) {
        task = oldestAt(rm, container, Workload.Racks.OF.get(host));
      }
      return task != null ? task : oldestAt(rm, container, ResourceRequest.ANY);
    }
  },
  /** Each shape needs an ID, since the RM keeps one size for each priority and ID. */
  SHAPED {
    Task request(int i, int n) {
      int shape = Workload.scatter(i, n) / 10;
      return new Task(Resource.newInstance((shape / 100 + 1) * 1024L, 1), null, Priority.newInstance(shape % 100), shape + 1);
    }
  };

  abstract Task request(int i, int n);

  Task match(AMRMClient<Task> rm, Container container) {
    return rm.getMatchingRequests(container.getAllocationRequestId()).iterator().next();
  }

  static Task oldestAt(AMRMClient<Task> rm, Container container, String place) {
    List<? extends Collection<Task>> fits = rm.getMatchingRequests(container.getPriority(), place, container.getResource());
    return fits.isEmpty() ? null : fits.getFirst().iterator().next();
  }

  void add(AMRMClient<Task> rm, int n) {
    for (int i = 0; i < n; i++) {
      rm.addContainerRequest(request(i, n));
    }
  }

  /** Beats until n tasks have a container each, and tells the RM so. */
  void place(AMRMClient<Task> rm, int n, Consumer<Container> use) throws Exception {
    for (int placed = 0; placed < n; ) {
      for (Container container : rm.allocate(0).getAllocatedContainers()) {
        Task task = match(rm, container);
        Round.check(!task.placed, "a task got a second container");
        task.placed = true;
        rm.removeContainerRequest(task);
        use.accept(container);
        placed++;
      }
    }
    rm.allocate(0);
  }

  void run(Round round, AMRMClient<Task> rm) throws Exception {
    round.measure(() -> {
      add(rm, round.n);
      place(rm, round.n, _ -> {});
    });
  }

  static List<Container> hold(AMRMClient<Task> rm, int n) throws Exception {
    var held = new ArrayList<Container>(n);
    ANYWHERE.add(rm, n);
    ANYWHERE.place(rm, n, held::add);
    return held;
  }

  static void heap(Round round, AMRMClient<Task> rm) throws Exception {
    long before = liveHeap();
    round.measure(() -> {
      ON_HOSTS.add(rm, round.n);
      rm.allocate(0);
    });
    round.value = liveHeap() - before;
    Reference.reachabilityFence(rm);
  }

  /** What a collection leaves. Present usage would count whole buffers that threads have claimed since. */
  static long liveHeap() {
    System.gc();
    System.gc();
    return ManagementFactory.getMemoryPoolMXBeans().stream()
        .filter(pool -> pool.getType() == MemoryType.HEAP)
        .mapToLong(pool -> pool.getCollectionUsage().getUsed())
        .sum();
  }

  static void resync(Round round, AMRMClient<Task> rm) throws Exception {
    WITH_ID.add(rm, round.n);
    rm.allocate(0);
    round.measure(() -> rm.allocate(0));
  }

  static void reply(Round round, AMRMClient<Task> rm) throws Exception {
    ANYWHERE.add(rm, round.n);
    rm.allocate(0);
    round.measure(() -> ANYWHERE.place(rm, round.n, _ -> {}));
  }
}
