package bench;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.URL;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * Starts containers from a pool of threads over NMClient with its proxy cache on, which is
 * NMClientAsync without the cost of its dispatcher and its state machines.
 */
final class Launch {
  static final int THREADS = Integer.getInteger("bench.launch.threads", 16);

  static void run(Round round, AMRMClient<Task> rm) throws Exception {
    List<Container> held = Asks.hold(rm, round.n);
    Map<String, LocalResource> files = Map.of("worker", LocalResource.newInstance(
        URL.newInstance("hdfs", "cluster", -1, "/user/alice/.staging/application_1700000000000_0001/worker"),
        LocalResourceType.FILE, LocalResourceVisibility.APPLICATION, 1 << 20, 1_700_000_000_000L));
    var env = new HashMap<String, String>();
    for (int i = 0; i < 10; i++) {
      env.put("SETTING_" + i, "v".repeat(52));
    }
    var buffer = new DataOutputBuffer();
    new Credentials().writeTokenStorageToStream(buffer);
    ByteBuffer tokens = ByteBuffer.wrap(buffer.getData(), 0, buffer.getLength());

    var conf = new Configuration(rm.getConfig());
    conf.setInt(YarnConfiguration.NM_CLIENT_MAX_NM_PROXIES, 500);
    try (NMClient nm = NMClient.createNMClient(); var pool = Executors.newFixedThreadPool(THREADS)) {
      nm.init(conf);
      nm.start();
      nm.cleanupRunningContainersOnStop(false);
      round.measure(() -> {
        List<Callable<Void>> shares = IntStream.range(0, THREADS).<Callable<Void>>mapToObj(first -> () -> {
          for (int i = first; i < held.size(); i += THREADS) {
            String command = "exec ./worker --master am.example.com:7077 --task " + i + " 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr";
            nm.startContainer(held.get(i), ContainerLaunchContext.newInstance(files, env, List.of(command), null, tokens.duplicate(), null));
          }
          return null;
        }).toList();
        for (var share : pool.invokeAll(shares)) {
          share.get();
        }
      });
    }
  }
}
