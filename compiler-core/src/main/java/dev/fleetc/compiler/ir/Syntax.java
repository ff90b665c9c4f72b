package dev.fleetc.compiler.ir;

import static com.google.common.collect.ImmutableMap.toImmutableMap;

import com.google.common.base.CaseFormat;
import com.google.common.collect.ImmutableMap;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.lang.reflect.RecordComponent;
import java.util.Arrays;
import java.util.List;

/**
 * How a record is spelled: its name, and its components as named attributes. The printer and the
 * parser know operations only through this, so a new one needs no code in either, and renaming one
 * changes the stored format.
 */
record Syntax(String name, List<Attribute> attributes, Constructor<?> constructor) {
  /** The version of the text form of models. */
  static final int FORMAT_VERSION = 1;

  record Attribute(String name, java.lang.reflect.Type type, Method accessor) {
    Object of(Object owner) {
      try {
        return accessor.invoke(owner);
      } catch (ReflectiveOperationException e) {
        throw new LinkageError(name, e);
      }
    }
  }

  private static final ClassValue<Syntax> OF_CLASS =
      new ClassValue<>() {
        @Override
        protected Syntax computeValue(Class<?> kind) {
          return describe(kind);
        }
      };

  static final ImmutableMap<String, Syntax> OPERATIONS =
      Arrays.stream(Op.class.getPermittedSubclasses())
          .map(Syntax::of)
          .collect(toImmutableMap(Syntax::name, syntax -> syntax));

  static Syntax of(Class<?> kind) {
    return OF_CLASS.get(kind);
  }

  /** An elementwise operation goes by the name of its function. */
  static String name(Op op) {
    return op instanceof Op.Elementwise elementwise
        ? elementwise.function().toString()
        : of(op.getClass()).name;
  }

  Object create(List<Object> values) {
    try {
      return constructor.newInstance(values.toArray());
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(name, e);
    }
  }

  private static Syntax describe(Class<?> kind) {
    List<RecordComponent> components = List.of(kind.getRecordComponents());
    try {
      return new Syntax(
          snakeCase(kind.getSimpleName()),
          components.stream()
              .map(c -> new Attribute(snakeCase(c.getName()), c.getGenericType(), c.getAccessor()))
              .toList(),
          kind.getConstructor(
              components.stream().map(RecordComponent::getType).toArray(Class<?>[]::new)));
    } catch (NoSuchMethodException e) {
      throw new LinkageError(kind.getName(), e);
    }
  }

  private static String snakeCase(String name) {
    return CaseFormat.UPPER_CAMEL.to(CaseFormat.LOWER_UNDERSCORE, name);
  }
}
