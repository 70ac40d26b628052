import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** Given a key, the RM address to set it to and an application's ID, prints the application's queue. */
public final class ClusterProbeQueue {
  public static void main(String[] args) throws Exception {
    YarnConfiguration conf = new YarnConfiguration();
    conf.set(args[0], args[1]);
    YarnClient yarn = YarnClient.createYarnClient();
    yarn.init(conf);
    yarn.start();
    System.out.println(yarn.getApplicationReport(ApplicationId.fromString(args[2])).getQueue());
    System.exit(0);
  }
}
