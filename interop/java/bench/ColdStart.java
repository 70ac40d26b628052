package bench;

import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** The least that an AM does: it registers, asks, beats once and finishes. */
final class ColdStart {
  public static void main(String[] args) throws Exception {
    try (AMRMClient<ContainerRequest> rm = AMRMClient.createAMRMClient()) {
      rm.init(new YarnConfiguration());
      rm.start();
      rm.registerApplicationMaster("", -1, "");
      rm.addContainerRequest(new ContainerRequest(Resource.newInstance(1024, 1), null, null, Priority.newInstance(0)));
      rm.allocate(0);
      rm.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
    }
  }
}
