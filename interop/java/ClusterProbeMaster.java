import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** An AM that registers the given tracking URL and then waits to be killed. */
public final class ClusterProbeMaster {
  public static void main(String[] args) throws Exception {
    AMRMClient<AMRMClient.ContainerRequest> rm = AMRMClient.createAMRMClient();
    rm.init(new YarnConfiguration());
    rm.start();
    rm.registerApplicationMaster("localhost", 0, args[0]);
    Thread.sleep(Long.MAX_VALUE);
  }
}
