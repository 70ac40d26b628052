package bench;

import java.security.PrivilegedExceptionAction;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;
import org.apache.hadoop.yarn.util.Records;

/** The quickest test of an AM on MiniYARNCluster: one node, short intervals, and the AM in the test's own JVM. */
final class UnitTest {
  private static final int POLL_MILLIS = 10;

  public static void main(String[] args) {
    Configuration conf = new YarnConfiguration();
    conf.setInt(YarnConfiguration.RM_SCHEDULER_MINIMUM_ALLOCATION_MB, 128);
    conf.setInt(YarnConfiguration.RM_NM_HEARTBEAT_INTERVAL_MS, POLL_MILLIS);
    conf.setInt(YarnConfiguration.YARN_CLIENT_APPLICATION_CLIENT_PROTOCOL_POLL_INTERVAL_MS, POLL_MILLIS);
    // With the defaults of these three, a node takes 16 seconds to stop.
    conf.setInt(YarnConfiguration.NM_SLEEP_DELAY_BEFORE_SIGKILL_MS, 0);
    conf.setInt(YarnConfiguration.NM_PROCESS_KILL_WAIT_MS, 0);
    conf.setInt(YarnConfiguration.NM_LOG_RETAIN_SECONDS, 0);
    conf.setInt(YarnConfiguration.NM_MAX_PER_DISK_UTILIZATION_PERCENTAGE, 100);
    conf.setBoolean(YarnConfiguration.NM_CONTAINER_MONITOR_ENABLED, false);
    conf.setInt(YarnConfiguration.RM_CLIENT_THREAD_COUNT, 2);
    conf.setInt(YarnConfiguration.RM_SCHEDULER_CLIENT_THREAD_COUNT, 2);
    conf.setInt(YarnConfiguration.RM_RESOURCE_TRACKER_CLIENT_THREAD_COUNT, 2);
    conf.setInt(YarnConfiguration.NM_CONTAINER_MGR_THREAD_COUNT, 4);
    conf.set(YarnConfiguration.RM_BIND_HOST, "127.0.0.1");
    conf.set(YarnConfiguration.NM_BIND_HOST, "127.0.0.1");
    conf.set("yarn.scheduler.capacity.root.queues", "default");
    conf.set("yarn.scheduler.capacity.root.default.capacity", "100");
    conf.set("yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments", "100");
    Round.serve(Integer.parseInt(args[1]), round -> round.measure(() -> test(new YarnConfiguration(conf), round.n)));
  }

  private static void test(Configuration conf, int tasks) throws Exception {
    try (var cluster = new MiniYARNCluster("bench", 1, 1, 1); var client = YarnClient.createYarnClient()) {
      cluster.init(conf);
      cluster.start();
      client.init(cluster.getConfig());
      client.start();

      ApplicationSubmissionContext submission = client.createApplication().getApplicationSubmissionContext();
      submission.setUnmanagedAM(true);
      submission.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
      ApplicationId id = client.submitApplication(submission);
      var master = UserGroupInformation.createRemoteUser(id.toString());
      master.addToken(await(() -> client.getAMRMToken(id)));
      master.doAs((PrivilegedExceptionAction<Void>) () -> {
        try (AMRMClient<Task> rm = AMRMClient.createAMRMClient()) {
          rm.init(cluster.getConfig());
          rm.start();
          rm.registerApplicationMaster("", -1, "");
          new Batch(tasks, _ -> 0, POLL_MILLIS, 0).run(rm);
          rm.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
        }
        return null;
      });
      FinalApplicationStatus outcome = await(() -> {
        FinalApplicationStatus status = client.getApplicationReport(id).getFinalApplicationStatus();
        return status == FinalApplicationStatus.UNDEFINED ? null : status;
      });
      Round.check(outcome == FinalApplicationStatus.SUCCEEDED, "the application ended as " + outcome);
    }
  }

  private static <T> T await(Callable<T> poll) throws Exception {
    for (T value; ; Thread.sleep(POLL_MILLIS)) {
      if ((value = poll.call()) != null) {
        return value;
      }
    }
  }
}
