import java.io.File;
import java.nio.file.Files;
import java.util.Collections;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.logaggregation.AggregatedLogFormat.LogKey;
import org.apache.hadoop.yarn.logaggregation.AggregatedLogFormat.LogValue;
import org.apache.hadoop.yarn.logaggregation.filecontroller.*;

/**
 * Has Hadoop write the files beside this one. On Hadoop's classpath:
 *
 * <pre>java Generate.java TFile|IFile none|gz UPLOADS REPEATS OUT</pre>
 *
 * Each upload holds three containers with an empty stderr, a log with an awkward name, and a stdout
 * that repeats "container C upload U\n" REPEATS times.
 */
public final class Generate {
  public static void main(String[] args) throws Exception {
    int uploads = Integer.parseInt(args[2]);
    YarnConfiguration conf = new YarnConfiguration();
    conf.set("yarn.log-aggregation.file-formats", args[0]);
    conf.set("yarn.log-aggregation.file-controller.IFile.class",
        "org.apache.hadoop.yarn.logaggregation.filecontroller.ifile.LogAggregationIndexedFileController");
    conf.set("yarn.nodemanager.log-aggregation.compression-type", args[1]);
    conf.set("yarn.nodemanager.remote-app-log-dir", new File(args[4]).toURI().toString());
    conf.set("fs.AbstractFileSystem.file.impl", "org.apache.hadoop.fs.local.RawLocalFs"); // can append
    LogAggregationFileController controller = new LogAggregationFileControllerFactory(conf).getFileControllerForWrite();
    ApplicationId app = ApplicationId.newInstance(1, 10007);
    NodeId node = NodeId.newInstance("node_1", 8041);
    Path file = controller.getRemoteNodeLogFileForApp(app, "ada", node);
    new File(file.getParent().toUri()).mkdirs();
    LogAggregationFileControllerContext context = new LogAggregationFileControllerContext(file, file.suffix(".tmp"),
        uploads > 1, uploads > 1 ? 1 : -1, app, Collections.singletonMap(ApplicationAccessType.VIEW_APP, "ada"), node,
        UserGroupInformation.createRemoteUser("ada"));
    for (int upload = 1; upload <= uploads; upload++) {
      File local = Files.createTempDirectory("logs").toFile();
      controller.initializeWriter(context);
      for (int number = 1; number <= 3; number++) {
        ContainerId id = ContainerId.newContainerId(ApplicationAttemptId.newInstance(app, 1), number);
        java.nio.file.Path dir = Files.createDirectories(new File(local, app + "/" + id).toPath());
        Files.writeString(dir.resolve("stderr"), "");
        Files.writeString(dir.resolve("stdout"), ("container " + number + " upload " + upload + "\n").repeat(Integer.parseInt(args[3])));
        Files.writeString(dir.resolve("z \u00e9\ud83d\ude00"), "odd");
        controller.write(new LogKey(id), new LogValue(Collections.singletonList(local.getPath()), id, "ada"));
      }
      context.setUploadedLogsInThisCycle(true);
      context.setLogUploadTimeStamp(System.currentTimeMillis());
      controller.postWrite(context);
      controller.closeWriter();
    }
  }
}
