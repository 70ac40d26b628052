import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedAction;
import java.util.Arrays;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.ipc.StandbyException;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.authorize.ProxyUsers;
import org.apache.hadoop.security.token.SecretManager;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.ipc.YarnRPC;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;
import org.apache.hadoop.yarn.util.Records;

/**
 * Hadoop's own IPC server and client, with no daemon around them. The only call is
 * registerApplicationMaster, whose host comes back as the queue.
 *
 * <p>"serve" prints a name and a value on each line, then an empty line, and serves until its input
 * ends. "call" takes pairs of a scenario and an address, and prints one outcome for each.
 */
public class RpcPeer {
  static final byte[] PASSWORD = "the password".getBytes(StandardCharsets.UTF_8);
  static final int KNOWN_KEY = 1;

  public static void main(String[] args) throws Exception {
    if (args[0].equals("serve")) {
      serve();
    }
    for (int i = 1; i < args.length; i += 2) {
      System.out.println(args[i] + " " + call(args[i], args[i + 1]));
    }
    System.exit(0);
  }

  static byte[] identifier(int key) {
    ApplicationAttemptId attempt = ApplicationAttemptId.newInstance(ApplicationId.newInstance(1, 1), 1);
    return new AMRMTokenIdentifier(attempt, key).getBytes();
  }

  static Configuration configuration(String name) {
    Configuration conf = new Configuration();
    if (Arrays.asList("integrity", "privacy", "authentication,privacy").contains(name)) {
      conf.set("hadoop.rpc.protection", name);
    }
    return conf;
  }

  static void serve() throws IOException {
    Configuration proxies = new Configuration();
    proxies.set("hadoop.proxyuser.gateway.hosts", "*");
    proxies.set("hadoop.proxyuser.gateway.users", "alice");
    proxies.set("hadoop.security.group.mapping", "org.apache.hadoop.security.NullGroupsMapping");
    UserGroupInformation.setConfiguration(proxies);
    ProxyUsers.refreshSuperUserGroupsConfiguration(proxies);
    System.out.println("known " + Base64.getEncoder().encodeToString(identifier(KNOWN_KEY)));
    System.out.println("unknown " + Base64.getEncoder().encodeToString(identifier(KNOWN_KEY + 1)));
    for (String name : new String[] {
        "authentication", "integrity", "privacy", "authentication,privacy", "simple", "either", "standby"}) {
      Configuration conf = configuration(name);
      if (!name.equals("simple") && !name.equals("either")) {
        conf.set("hadoop.security.authentication", "TOKEN"); // as on the scheduler's port
      }
      Server server = YarnRPC.create(conf).getServer(ApplicationMasterProtocol.class, new Echo(name.equals("standby")),
          new InetSocketAddress("127.0.0.1", 0), conf, name.equals("simple") ? null : new Secrets(), 4);
      server.start();
      System.out.println(name + " 127.0.0.1:" + server.getListenerAddress().getPort());
    }
    System.out.println();
    while (System.in.read() >= 0) {
      // The end of the input is the signal.
    }
  }

  static String call(String scenario, String address) {
    InetSocketAddress server = NetUtils.createSocketAddr(address);
    UserGroupInformation user = UserGroupInformation.createRemoteUser("alice");
    if (!scenario.startsWith("simple")) {
      user.addToken(new Token<>(identifier(scenario.equals("unknown-token") ? KNOWN_KEY + 1 : KNOWN_KEY),
          scenario.equals("wrong-password") ? new byte[] {1} : PASSWORD,
          AMRMTokenIdentifier.KIND_NAME, SecurityUtil.buildTokenService(server)));
    }
    Configuration conf = configuration(scenario);
    conf.setInt("ipc.ping.interval", 100);
    ApplicationMasterProtocol proxy = user.doAs((PrivilegedAction<ApplicationMasterProtocol>) () ->
        (ApplicationMasterProtocol) YarnRPC.create(conf).getProxy(ApplicationMasterProtocol.class, server, conf));
    char[] large = new char[1 << 20];
    Arrays.fill(large, 'x');
    try {
      if (scenario.equals("unknown-method")) {
        proxy.allocate(Records.newRecord(AllocateRequest.class));
      }
      for (String text : new String[] {scenario, "a secret marker", new String(large), "slow"}) {
        RegisterApplicationMasterRequest request = RegisterApplicationMasterRequest.newInstance(text, 0, "");
        if (!proxy.registerApplicationMaster(request).getQueue().equals(text)) {
          return "altered";
        }
      }
      return "ok";
    } catch (IOException | YarnException e) {
      Throwable cause = e;
      while (cause.getClass() == IOException.class && cause.getCause() != null) {
        cause = cause.getCause();
      }
      return cause.getClass().getSimpleName();
    } finally {
      RPC.stopProxy(proxy);
    }
  }

  static class Secrets extends SecretManager<AMRMTokenIdentifier> {
    @Override
    protected byte[] createPassword(AMRMTokenIdentifier id) {
      return PASSWORD;
    }

    @Override
    public byte[] retrievePassword(AMRMTokenIdentifier id) throws InvalidToken {
      if (id.getKeyId() != KNOWN_KEY) {
        throw new InvalidToken("no such key");
      }
      return PASSWORD;
    }

    @Override
    public AMRMTokenIdentifier createIdentifier() {
      return new AMRMTokenIdentifier();
    }
  }

  static class Echo implements ApplicationMasterProtocol {
    final boolean standby;

    Echo(boolean standby) {
      this.standby = standby;
    }

    @Override
    public RegisterApplicationMasterResponse registerApplicationMaster(RegisterApplicationMasterRequest request)
        throws YarnException, IOException {
      String text = request.getHost();
      if (standby) {
        throw new StandbyException("not active");
      } else if (text.equals("throw")) {
        throw new YarnException("first line\nsecond line", new AccessControlException("the cause"));
      } else if (text.equals("throw nothing")) {
        throw new YarnException();
      } else if (text.equals("whoami")) {
        text = UserGroupInformation.getCurrentUser().toString();
      } else if (text.equals("slow")) {
        try {
          Thread.sleep(400);
        } catch (InterruptedException e) {
          throw new IOException(e);
        }
      }
      RegisterApplicationMasterResponse response = Records.newRecord(RegisterApplicationMasterResponse.class);
      response.setQueue(text);
      return response;
    }

    @Override
    public FinishApplicationMasterResponse finishApplicationMaster(FinishApplicationMasterRequest request) {
      throw new UnsupportedOperationException();
    }

    @Override
    public AllocateResponse allocate(AllocateRequest request) {
      throw new UnsupportedOperationException();
    }
  }
}
