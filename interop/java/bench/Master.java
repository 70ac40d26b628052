package bench;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CommonConfigurationKeysPublic;
import org.apache.hadoop.net.DNSToSwitchMapping;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * Java's side of the rows that run against the stub; the twin of interop/bench/spindle/am. It uses
 * the blocking AMRMClient, which spares it the threads and the queue of AMRMClientAsync.
 */
final class Master {
  interface Session {
    void run(Round round, AMRMClient<Task> rm) throws Exception;
  }

  public static void main(String[] args) {
    Round.serve(Integer.parseInt(args[1]), switch (args[0]) {
      case "asks-any" -> registered(Asks.ANYWHERE::run);
      case "asks-ids" -> registered(Asks.WITH_ID::run);
      case "asks-hosts" -> registered(Asks.ON_HOSTS::run);
      case "asks-shapes" -> registered(Asks.SHAPED::run);
      case "scheduling" -> registered(Scheduling::run);
      case "asks-heap" -> registered(Asks::heap);
      case "resync" -> registered(Asks::resync);
      case "reply" -> registered(Asks::reply);
      case "cancel-churn" -> registered(Churn::cancel);
      case "release-churn" -> registered(Churn::release);
      case "blacklist" -> registered(Churn::blacklist);
      case "launch" -> registered(Launch::run);
      case "heartbeat" -> registered(Master::heartbeat);
      case "arrivals" -> registered(Master::arrivals);
      case "conf-load" -> Master::loadConf;
      default -> throw new IllegalArgumentException(args[0]);
    });
  }

  static Round.Body registered(Session session) {
    Configuration conf = new YarnConfiguration();
    conf.setClass(CommonConfigurationKeysPublic.NET_TOPOLOGY_NODE_SWITCH_MAPPING_IMPL_KEY, Workload.Racks.class, DNSToSwitchMapping.class);
    return round -> {
      try (AMRMClient<Task> rm = AMRMClient.createAMRMClient()) {
        rm.init(conf);
        rm.start();
        rm.registerApplicationMaster("", -1, "");
        session.run(round, rm);
        rm.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
      }
    };
  }

  static void heartbeat(Round round, AMRMClient<Task> rm) throws Exception {
    round.measure(() -> {
      for (int i = 0; i < round.n; i++) {
        rm.allocate(0);
      }
    });
  }

  /** Tasks come 0 to 99 ms apart, and then the AM stays idle for a while. */
  static void arrivals(Round round, AMRMClient<Task> rm) throws Exception {
    round.measure(() -> new Batch(round.n, i -> Workload.scatter(i, 100), 200, 3500).run(rm));
  }

  static void loadConf(Round round) throws Exception {
    round.measure(() -> {
      for (int load = 0; load < round.n; load++) {
        Configuration conf = new YarnConfiguration();
        for (int i = 0; i < Workload.SETTINGS; i++) {
          Round.check(conf.get("site.setting." + i).equals("/data/alice/" + i), "a setting is wrong");
        }
      }
    });
  }
}
