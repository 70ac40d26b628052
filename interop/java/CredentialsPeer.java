import java.io.DataOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.security.token.delegation.DelegationTokenIdentifier;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.security.token.TokenIdentifier;
import org.apache.hadoop.security.token.delegation.AbstractDelegationTokenIdentifier;
import org.apache.hadoop.yarn.security.client.RMDelegationTokenIdentifier;

/**
 * Reads the token file args[0] and prints its entries. Then adds an HDFS and an RM token of its own
 * and writes the whole, in version 0 to args[1] and, if given, in version 1 to args[2].
 */
public class CredentialsPeer {
  public static void main(String[] args) throws Exception {
    Credentials all = Credentials.readTokenStorageFile(new File(args[0]), new Configuration(false));
    for (Token<?> token : all.getAllTokens()) {
      System.out.println(String.join(" ", "token", encode(token.getKind()), encode(token.getService()),
          encode(token.getIdentifier()), encode(token.getPassword()), token.encodeToUrlString()));
    }
    for (Text alias : all.getAllSecretKeys()) {
      System.out.println(String.join(" ", "key", encode(alias), encode(all.getSecretKey(alias))));
    }

    Text owner = new Text("alice"), renewer = new Text("yarn"), realUser = new Text("gateway");
    add(all, "java-hdfs", new DelegationTokenIdentifier(owner, renewer, realUser));
    add(all, "java-rm", new RMDelegationTokenIdentifier(owner, renewer, realUser));
    try (DataOutputStream out = new DataOutputStream(new FileOutputStream(args[1]))) {
      all.writeTokenStorageToStream(out);
    }
    if (args.length > 2) {
      try (DataOutputStream out = new DataOutputStream(new FileOutputStream(args[2]))) {
        // By reflection, so that this compiles against releases without version 1.
        Class<?> format = Class.forName(Credentials.class.getName() + "$SerializedFormat");
        Credentials.class.getMethod("writeTokenStorageToStream", DataOutputStream.class, format)
            .invoke(all, out, format.getField("PROTOBUF").get(null));
      }
    }
  }

  static void add(Credentials all, String alias, AbstractDelegationTokenIdentifier id) {
    id.setIssueDate(1700000000123L);
    id.setMaxDate(1700604800123L);
    all.addToken(new Text(alias),
        new Token<TokenIdentifier>(id.getBytes(), new byte[] {1}, id.getKind(), new Text(alias)));
  }

  static String encode(Text text) {
    return encode(text.toString().getBytes(StandardCharsets.UTF_8));
  }

  static String encode(byte[] bytes) {
    return Base64.getEncoder().encodeToString(bytes);
  }
}
