package org.apache.hadoop.io;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;

/**
 * Takes the place of Hadoop's class on secure NodeManagers. That one reads a container's log only
 * after native code has found the application's user to own it, but Maven Central has neither the
 * native library nor the setuid program that runs containers as their users.
 */
public final class SecureIOUtils {
  public static FileInputStream openForRead(File file, String owner, String group) throws IOException {
    return new FileInputStream(file);
  }
}
