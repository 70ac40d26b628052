package bench;

import static org.apache.hadoop.yarn.api.resource.PlacementConstraints.NODE;
import static org.apache.hadoop.yarn.api.resource.PlacementConstraints.PlacementTargets.allocationTag;
import static org.apache.hadoop.yarn.api.resource.PlacementConstraints.targetNotIn;

import java.util.ArrayList;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ExecutionTypeRequest;
import org.apache.hadoop.yarn.api.records.ResourceSizing;
import org.apache.hadoop.yarn.api.records.SchedulingRequest;
import org.apache.hadoop.yarn.client.api.AMRMClient;

/** Scheduling requests for roles of ten containers that keep apart. The client counts these off by itself. */
final class Scheduling {
  static void run(Round round, AMRMClient<Task> rm) throws Exception {
    round.measure(() -> {
      var guaranteed = ExecutionTypeRequest.newInstance();
      var requests = new ArrayList<SchedulingRequest>(round.n);
      for (int i = 0; i < round.n; i++) {
        String tag = "role" + i / 10;
        requests.add(SchedulingRequest.newInstance(i + 1, Workload.PRIORITY, guaranteed, Set.of(tag),
            ResourceSizing.newInstance(Workload.SIZE), targetNotIn(NODE, allocationTag(tag)).build()));
      }
      rm.addSchedulingRequests(requests);
      boolean[] placed = new boolean[round.n + 1];
      for (int left = round.n; left > 0; ) {
        for (Container container : rm.allocate(0).getAllocatedContainers()) {
          int id = (int) container.getAllocationRequestId();
          Round.check(!placed[id], "a task got a second container");
          placed[id] = true;
          left--;
        }
      }
      rm.allocate(0);
    });
  }
}
