package dev.fleetc.io.tensorflow;

import static dev.fleetc.compiler.ErrorCode.UNSUPPORTED;
import static dev.fleetc.compiler.ir.DType.BOOL;
import static dev.fleetc.compiler.ir.DType.F32;
import static dev.fleetc.compiler.ir.DType.F64;
import static dev.fleetc.compiler.ir.DType.I16;
import static dev.fleetc.compiler.ir.DType.I32;
import static dev.fleetc.compiler.ir.DType.I64;
import static dev.fleetc.compiler.ir.DType.I8;
import static dev.fleetc.compiler.ir.DType.U16;
import static dev.fleetc.compiler.ir.DType.U32;
import static dev.fleetc.compiler.ir.DType.U64;
import static dev.fleetc.compiler.ir.DType.U8;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import com.google.common.math.LongMath;
import com.google.common.primitives.Longs;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.io.importer.Limits;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.TensorShapeProto;

/** TensorFlow's element types and shapes. */
final class ElementTypes {
  private static final ImmutableMap<DataType, DType> TYPES =
      ImmutableMap.<DataType, DType>builder()
          .put(DataType.DT_FLOAT, F32)
          .put(DataType.DT_DOUBLE, F64)
          .put(DataType.DT_BOOL, BOOL)
          .put(DataType.DT_INT8, I8)
          .put(DataType.DT_INT16, I16)
          .put(DataType.DT_INT32, I32)
          .put(DataType.DT_INT64, I64)
          .put(DataType.DT_UINT8, U8)
          .put(DataType.DT_UINT16, U16)
          .put(DataType.DT_UINT32, U32)
          .put(DataType.DT_UINT64, U64)
          .buildOrThrow();

  private ElementTypes() {}

  static DType of(DataType type) {
    DType dtype = TYPES.get(type);
    if (dtype == null) {
      throw unsupported(type);
    }
    return dtype;
  }

  static DataType of(DType dtype) {
    return Iterables.getOnlyElement(Maps.filterValues(TYPES, dtype::equals).keySet());
  }

  static ModelException unsupported(DataType type) {
    return ModelException.of(UNSUPPORTED, "%s tensors are not supported", name(type));
  }

  static String name(DataType type) {
    return switch (type) {
      case DT_HALF -> "f16";
      case DT_BFLOAT16 -> "bf16";
      default ->
          TYPES.containsKey(type)
              ? of(type).toString()
              : type.name().replace("DT_", "").toLowerCase(Locale.ROOT);
    };
  }

  static boolean isComplex(DataType type) {
    return type == DataType.DT_COMPLEX64 || type == DataType.DT_COMPLEX128;
  }

  /** The type of a complex number's parts, or of a real number. */
  static DType part(DataType type) {
    return !isComplex(type) ? of(type) : type == DataType.DT_COMPLEX64 ? F32 : F64;
  }

  /** The type of the stored words: 16-bit floats are u16, and complex numbers a last axis of 2. */
  static Type storage(DataType type, List<Long> shape) {
    Limits.checkRank(shape.size());
    List<Dim> dims = new ArrayList<>(Dim.list(Longs.toArray(shape)));
    if (isComplex(type)) {
      dims.add(Dim.of(2));
    }
    boolean half = type == DataType.DT_HALF || type == DataType.DT_BFLOAT16;
    return new Type(half ? U16 : part(type), dims);
  }

  /** An unknown size is -1. */
  static List<Long> sizes(TensorShapeProto shape) {
    return shape.getDimList().stream().map(TensorShapeProto.Dim::getSize).toList();
  }

  /** A declared type, for display. */
  static String describe(DataType type, TensorShapeProto shape) {
    List<String> sizes = sizes(shape).stream().map(s -> s < 0 ? "?" : s.toString()).toList();
    return name(type) + (shape.getUnknownRank() ? "[...]" : sizes);
  }

  static long bytes(DataType type, TensorShapeProto shape) {
    int width = TYPES.containsKey(type) ? of(type).bytes() : name(type).endsWith("f16") ? 2 : 0;
    return sizes(shape).stream()
        .map(s -> Math.max(0, s))
        .reduce((long) width, LongMath::saturatedMultiply);
  }
}
