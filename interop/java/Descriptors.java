import java.io.OutputStream;
import java.util.HashSet;
import java.util.Set;

/**
 * Writes a FileDescriptorSet of the named protobuf classes and their imports to standard output.
 * It uses reflection because each Hadoop release shades protobuf under another name.
 */
public class Descriptors {
  private static final Set<Object> written = new HashSet<>();

  public static void main(String[] classes) throws Exception {
    for (String name : classes) {
      write(Class.forName(name).getMethod("getDescriptor").invoke(null));
    }
    System.out.flush();
  }

  private static void write(Object file) throws Exception {
    if (!written.add(file)) {
      return;
    }
    for (Object dependency : (Iterable<?>) file.getClass().getMethod("getDependencies").invoke(file)) {
      write(dependency);
    }
    Object proto = file.getClass().getMethod("toProto").invoke(file);
    System.out.write(0x0a); // field 1, length-delimited
    proto.getClass().getMethod("writeDelimitedTo", OutputStream.class).invoke(proto, System.out);
  }
}
