package bench;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.hadoop.net.CachedDNSToSwitchMapping;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;

/** The twin of the Go package interop/bench/workload. */
public final class Workload {
  static final int BATCH = 1000;
  static final int SETTINGS = 300;
  static final Resource SIZE = Resource.newInstance(1024, 1);
  static final Priority PRIORITY = Priority.newInstance(0);
  static final String[] HOSTS =
      IntStream.range(0, 5000).mapToObj(i -> "r%03d-n%04d.example.com".formatted(i / 40, i)).toArray(String[]::new);

  static String[] replicas(int i) {
    int a = scatter(i, HOSTS.length);
    int b = (a + 1 + i / HOSTS.length * 131 % (HOSTS.length / 2)) % HOSTS.length;
    return new String[] {HOSTS[a], HOSTS[b], HOSTS[(b + 1 + i % 39) % HOSTS.length]};
  }

  static int scatter(int i, int n) {
    return (int) (i * 7919L % n);
  }

  /** Racks from memory. Hadoop's own mappings look every name up in DNS before they try their cache. */
  public static final class Racks extends CachedDNSToSwitchMapping {
    static final Map<String, String> OF = new HashMap<>();

    static {
      for (String host : HOSTS) {
        OF.put(host, ("/" + host.substring(0, 4)).intern());
      }
    }

    public Racks() {
      super(null);
    }

    @Override
    public List<String> resolve(List<String> hosts) {
      String[] racks = new String[hosts.size()];
      for (int i = 0; i < racks.length; i++) {
        racks[i] = OF.get(hosts.get(i));
      }
      return Arrays.asList(racks);
    }
  }
}
