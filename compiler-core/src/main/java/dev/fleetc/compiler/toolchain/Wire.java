package dev.fleetc.compiler.toolchain;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.io.LittleEndianDataInputStream;
import com.google.common.io.LittleEndianDataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;

/** The parent's side of wire.h: 64-bit words and counted bytes to a child, and back. */
public final class Wire {
  private final LittleEndianDataOutputStream requests;
  private final LittleEndianDataInputStream replies;

  Wire(Process process) {
    this.requests = new LittleEndianDataOutputStream(process.getOutputStream());
    this.replies = new LittleEndianDataInputStream(process.getInputStream());
  }

  public void send(long word) throws IOException {
    requests.writeLong(word);
  }

  public void send(String text) throws IOException {
    byte[] bytes = text.getBytes(UTF_8);
    send(bytes.length);
    requests.write(bytes);
  }

  /** Sends bytes whose number the child knows. */
  public void send(ByteBuffer bytes) throws IOException {
    Channels.newChannel(requests).write(bytes);
  }

  public long receiveWord() throws IOException {
    requests.flush();
    return replies.readLong();
  }

  public int receiveInt() throws IOException {
    return Math.toIntExact(receiveWord());
  }

  public byte[] receiveBytes(int count) throws IOException {
    byte[] bytes = new byte[count];
    replies.readFully(bytes);
    return bytes;
  }

  public String receiveText() throws IOException {
    return new String(receiveBytes(receiveInt()), UTF_8);
  }
}
