package dev.fleetc.io.tensorflow;

import static dev.fleetc.compiler.ErrorCode.INVALID_MODEL;
import static dev.fleetc.compiler.ErrorCode.UNSUPPORTED;

import com.google.protobuf.InvalidProtocolBufferException;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.io.importer.Problem;
import java.nio.ByteBuffer;
import java.nio.file.NoSuchFileException;
import java.util.List;
import org.tensorflow.proto.GraphDebugInfo;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;

/** One TensorFlow node inside a model of another format, as TFLite's Flex operations are. */
public final class EmbeddedNode {
  private EmbeddedNode() {}

  /**
   * Translates a serialized NodeDef on plain tensors. Trailing results that are not supported, such
   * as a batch norm's statistics, are left out.
   */
  public static List<Node> call(Builder b, ByteBuffer nodeDef, List<Node> operands) {
    NodeDef node = parse(nodeDef);
    Program program =
        new Program(
            GraphDef.getDefaultInstance(),
            GraphDebugInfo.getDefaultInstance(),
            name -> {
              throw new NoSuchFileException(name);
            });
    Scope scope =
        new Scope(
            program,
            b,
            (unused, resource) -> {
              throw ModelException.of(UNSUPPORTED, "TensorFlow's resources are not supported here");
            });
    return Failure.attempt(
        "",
        () ->
            scope.checked(
                new Invocation(scope, node, "", Value.of(operands))
                    .translate().stream().map(scope::tensor).toList()),
        failure -> {
          Problem problem = Failure.problems(List.of(failure)).get(0);
          throw new ModelException(problem.code(), problem.cause(), null);
        });
  }

  private static NodeDef parse(ByteBuffer bytes) {
    try {
      return NodeDef.parseFrom(bytes);
    } catch (InvalidProtocolBufferException e) {
      throw new ModelException(INVALID_MODEL, "its TensorFlow node is malformed", e);
    }
  }
}
