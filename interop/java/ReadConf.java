import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Base64;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.RackResolver;

/**
 * Reads configuration directories as a client of HDFS and YARN does.
 *
 * <pre>
 * ReadConf KEY,... DIR...         a line for each directory and key, with what each getter gives
 * ReadConf -racks DIR HOST...     the rack of each host
 * </pre>
 */
public final class ReadConf {
  public static void main(String[] args) throws Exception {
    HdfsConfiguration.init();
    if (args[0].equals("-racks")) {
      for (String host : Arrays.copyOfRange(args, 2, args.length)) {
        System.out.println(RackResolver.resolve(load(args[1]), host).getNetworkLocation());
      }
      return;
    }
    for (String dir : Arrays.copyOfRange(args, 1, args.length)) {
      Configuration conf = load(dir);
      boolean loads = !answer(conf::size).equals("!");
      for (String key : args[0].split(",")) {
        System.out.println(!loads ? "!" : String.join(" ",
            answer(() -> conf.get(key)),
            answer(() -> conf.getLong(key, 0)),
            answer(() -> conf.getBoolean(key, false)),
            answer(() -> conf.getTimeDuration(key, 0, TimeUnit.MILLISECONDS))));
      }
    }
  }

  /** Puts dir on the classpath, as Hadoop's scripts do. */
  private static Configuration load(String dir) throws Exception {
    URL[] path = {Paths.get(dir).toUri().toURL()};
    Thread.currentThread().setContextClassLoader(new URLClassLoader(path, ReadConf.class.getClassLoader()));
    return new YarnConfiguration();
  }

  /** Returns "!" for an exception, "-" for null, or else "=" and base64. */
  private static String answer(Callable<Object> getter) {
    try {
      Object value = getter.call();
      return value == null ? "-" : "=" + Base64.getEncoder().encodeToString(value.toString().getBytes(StandardCharsets.UTF_8));
    } catch (Exception e) {
      return "!";
    }
  }
}
