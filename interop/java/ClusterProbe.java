import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.ConverterUtils;

/**
 * Checks the harness with Hadoop's own client. It stages a script in the given directory, submits
 * it as an AM, and prints the application's ID and user once the script has a node.
 */
public final class ClusterProbe {
  public static void main(String[] args) throws Exception {
    YarnConfiguration conf = new YarnConfiguration();
    YarnClient yarn = YarnClient.createYarnClient();
    yarn.init(conf);
    yarn.start();
    ApplicationSubmissionContext app = yarn.createApplication().getApplicationSubmissionContext();

    Path script = new Path(args[0], app.getApplicationId() + ".sh");
    FileSystem fs = script.getFileSystem(conf);
    try (FSDataOutputStream out = fs.create(script)) {
      out.writeBytes(args[1]);
    }
    FileStatus staged = fs.getFileStatus(script);
    Map<String, LocalResource> files = new HashMap<>();
    files.put("probe.sh", LocalResource.newInstance(URL.fromPath(staged.getPath()), LocalResourceType.FILE,
        LocalResourceVisibility.APPLICATION, staged.getLen(), staged.getModificationTime()));

    Credentials credentials = new Credentials();
    if (UserGroupInformation.isSecurityEnabled()) {
      String renewer = conf.get(YarnConfiguration.RM_PRINCIPAL).replace("_HOST", "localhost");
      fs.addDelegationTokens(renewer, credentials);
      credentials.addToken(new Text("rm"), ConverterUtils.convertFromYarn(yarn.getRMDelegationToken(new Text(renewer)),
          org.apache.hadoop.yarn.client.ClientRMProxy.getRMDelegationTokenService(conf)));
    }
    DataOutputBuffer tokens = new DataOutputBuffer();
    credentials.writeTokenStorageToStream(tokens);

    app.setAMContainerSpec(ContainerLaunchContext.newInstance(files, new HashMap<String, String>(),
        Collections.singletonList("bash probe.sh ><LOG_DIR>/stdout 2><LOG_DIR>/stderr"), null,
        ByteBuffer.wrap(tokens.getData(), 0, tokens.getLength()), null));
    app.setResource(Resource.newInstance(128, 1));
    app.setQueue("batch");
    app.setMaxAppAttempts(1);
    ApplicationId id = yarn.submitApplication(app);

    EnumSet<YarnApplicationState> ended = EnumSet.of(YarnApplicationState.FAILED, YarnApplicationState.KILLED);
    ApplicationReport report = yarn.getApplicationReport(id);
    while (report.getApplicationResourceUsageReport().getNumUsedContainers() <= 0
        && !ended.contains(report.getYarnApplicationState())) {
      Thread.sleep(50);
      report = yarn.getApplicationReport(id);
    }
    System.err.println(report.getDiagnostics());
    System.out.println(id + " " + report.getUser());
    System.exit(0);
  }
}
