import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.yarn.server.api.ApplicationInitializationContext;
import org.apache.hadoop.yarn.server.api.ApplicationTerminationContext;
import org.apache.hadoop.yarn.server.api.AuxiliaryService;

/** A node's auxiliary service that greets those who start containers, and logs what they send. */
public class EchoService extends AuxiliaryService {
  public EchoService() {
    super("echo");
  }

  @Override
  public void initializeApplication(ApplicationInitializationContext context) {
    ByteBuffer data = context.getApplicationDataForService().duplicate();
    System.err.println("EchoService got " + StandardCharsets.UTF_8.decode(data));
  }

  @Override
  public void stopApplication(ApplicationTerminationContext context) {}

  @Override
  public ByteBuffer getMetaData() {
    return ByteBuffer.wrap("hello".getBytes(StandardCharsets.UTF_8));
  }
}
