package bench;

import org.apache.hadoop.yarn.api.records.ExecutionTypeRequest;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;

/** A request, and what the AM makes it for. */
final class Task extends ContainerRequest {
  /** Shared, where the shorter constructors would make one for each request. */
  private static final ExecutionTypeRequest GUARANTEED = ExecutionTypeRequest.newInstance();

  boolean placed;

  Task(Resource size, String[] hosts, Priority priority, long id) {
    super(size, hosts, null, priority, id, true, null, GUARANTEED);
  }
}
