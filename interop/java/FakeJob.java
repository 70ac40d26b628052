import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * A job written with Hadoop's own clients alone. Given the addresses of the RM's client and
 * scheduler ports and a command that runs this class, it submits itself as the AM and prints the
 * outcome. Given only the addresses, it is that AM.
 */
public final class FakeJob {
  private static final int TASKS = 3;
  private static final Resource SIZE = Resource.newInstance(1024, 1);

  public static void main(String[] args) throws Exception {
    YarnConfiguration conf = new YarnConfiguration();
    conf.set(YarnConfiguration.RM_ADDRESS, args[0]);
    conf.set(YarnConfiguration.RM_SCHEDULER_ADDRESS, args[1]);
    conf.setLong(YarnConfiguration.RESOURCEMANAGER_CONNECT_RETRY_INTERVAL_MS, 100);
    conf.setLong(YarnConfiguration.RESOURCEMANAGER_CONNECT_MAX_WAIT_MS, 10_000);
    if (args.length > 2) {
      List<String> command = new ArrayList<>(Arrays.asList(args).subList(2, args.length));
      command.addAll(List.of(args[0], args[1]));
      submit(conf, String.join(" ", command));
    } else {
      master(conf);
    }
    System.exit(0);
  }

  private static ContainerLaunchContext launch(String command) {
    return ContainerLaunchContext.newInstance(
        Map.of(), Map.of(), List.of(command + " ><LOG_DIR>/stdout 2><LOG_DIR>/stderr"), null, null, null);
  }

  private static void submit(YarnConfiguration conf, String command) throws Exception {
    YarnClient yarn = YarnClient.createYarnClient();
    yarn.init(conf);
    yarn.start();
    ApplicationSubmissionContext app = yarn.createApplication().getApplicationSubmissionContext();
    app.setAMContainerSpec(launch(command));
    app.setResource(SIZE);
    app.setMaxAppAttempts(1);
    app.setApplicationTimeouts(Map.of(ApplicationTimeoutType.LIFETIME, 120L));
    ApplicationId id = yarn.submitApplication(app);

    ApplicationReport report;
    do {
      Thread.sleep(100);
      report = yarn.getApplicationReport(id);
    } while (report.getFinalApplicationStatus() == FinalApplicationStatus.UNDEFINED);
    System.out.println(yarn.getNodeReports(NodeState.RUNNING).size() + " nodes, "
        + yarn.getQueueInfo("default").getQueueState() + " queue, "
        + report.getYarnApplicationState() + " " + report.getFinalApplicationStatus() + " "
        + report.getDiagnostics());
  }

  /** Stops its first container, lets the others finish, and reports their exit statuses. */
  private static void master(YarnConfiguration conf) throws Exception {
    AMRMClient<ContainerRequest> rm = AMRMClient.createAMRMClient();
    rm.init(conf);
    rm.start();
    NMClient nm = NMClient.createNMClient();
    nm.init(conf);
    nm.start();
    rm.registerApplicationMaster("localhost", 0, "");

    Map<Long, ContainerRequest> asks = new HashMap<>();
    for (long task = 1; task <= TASKS; task++) {
      asks.put(task, new ContainerRequest(SIZE, null, null, Priority.newInstance(0), task));
      rm.addContainerRequest(asks.get(task));
    }
    List<Integer> exits = new ArrayList<>();
    while (exits.size() < TASKS) {
      var reply = rm.allocate(0);
      for (Container c : reply.getAllocatedContainers()) {
        long task = c.getAllocationRequestId();
        rm.removeContainerRequest(asks.remove(task));
        nm.startContainer(c, launch(task == 1 ? "exec sleep 600" : "echo task " + task));
        if (task == 1 && nm.getContainerStatus(c.getId(), c.getNodeId()).getState() == ContainerState.RUNNING) {
          nm.stopContainer(c.getId(), c.getNodeId());
        }
      }
      reply.getCompletedContainersStatuses().forEach(status -> exits.add(status.getExitStatus()));
      Thread.sleep(50);
    }
    exits.sort(null);
    rm.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, exits.toString(), "");
  }
}
