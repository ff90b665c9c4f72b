package dev.fleetc.io.tensorflow;

import static dev.fleetc.compiler.ir.DType.I64;
import static dev.fleetc.compiler.ir.DType.U64;
import static dev.fleetc.compiler.ir.ScalarFn.ABS;
import static dev.fleetc.compiler.ir.ScalarFn.ADD;
import static dev.fleetc.compiler.ir.ScalarFn.AND;
import static dev.fleetc.compiler.ir.ScalarFn.DIV;
import static dev.fleetc.compiler.ir.ScalarFn.EQ;
import static dev.fleetc.compiler.ir.ScalarFn.LE;
import static dev.fleetc.compiler.ir.ScalarFn.LT;
import static dev.fleetc.compiler.ir.ScalarFn.MAX;
import static dev.fleetc.compiler.ir.ScalarFn.MIN;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;
import static dev.fleetc.compiler.ir.ScalarFn.OR;
import static dev.fleetc.compiler.ir.ScalarFn.REM;
import static dev.fleetc.compiler.ir.ScalarFn.SELECT;
import static dev.fleetc.compiler.ir.ScalarFn.SHIFT_LEFT;
import static dev.fleetc.compiler.ir.ScalarFn.SHIFT_RIGHT;
import static dev.fleetc.compiler.ir.ScalarFn.SUB;
import static dev.fleetc.compiler.ir.ScalarFn.XOR;

import com.google.common.math.LongMath;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.io.blocks.Shapes;
import java.util.List;
import org.tensorflow.proto.DataType;

/**
 * Hashes integers into buckets. TensorFlow takes FarmHash's Fingerprint64 of their decimal text.
 */
final class HashOperations {
  private static final long K0 = 0xc3a5c85c97cb3127L;
  private static final long K1 = 0xb492b66fbe98f273L;
  private static final long K2 = 0x9ae16a3b2f90404fL;
  private static final int MAX_DIGITS = 19;

  private final Builder b;
  private final Node magnitude;
  private final Node negative;
  private final Node powers;

  /** Of the text, sign included. Like all that follows, it is u64 with a last axis of 1. */
  private final Node length;

  private final Node multiplier;

  private HashOperations(Builder b, Node integers) {
    this.b = b;
    Node x = Shapes.unsqueeze(b, b.convert(integers, I64), List.of(integers.rank()));
    negative = b.map(LT, x, 0);
    magnitude = b.convert(b.map(ABS, x), U64);
    powers = b.constant(Tensor.ofLongs(Type.of(U64, MAX_DIGITS), i -> LongMath.pow(10, i)));
    Node digits = sum(b.convert(b.map(LE, powers, magnitude), U64));
    length = b.map(ADD, b.map(MAX, digits, 1), b.convert(negative, U64));
    multiplier = plus(times(length, word(2)), word(K2));
  }

  static void addTo(Operations t) {
    t.family("Hashing integers");
    t.addValue(
        "AsString",
        (b, n) -> {
          n.ignore("precision", "fill");
          n.refuse("scientific");
          n.refuse("shortest");
          if (!n.input(0).dtype().isSigned() || n.integer("width", -1) >= 0) {
            throw ElementTypes.unsupported(DataType.DT_STRING);
          }
          return new Value.Decimal(n.input(0));
        });
    t.add(
        "StringToHashBucketFast",
        (b, n) -> {
          if (!(Failure.refuse(n.value(0)) instanceof Value.Decimal text)) {
            throw ElementTypes.unsupported(DataType.DT_STRING);
          }
          HashOperations hash = new HashOperations(b, text.integers());
          Node bucket = b.map(REM, hash.fingerprint(), hash.word(n.required("num_buckets").getI()));
          return b.reshape(b.convert(bucket, I64), text.integers().dims());
        });
  }

  private Node fingerprint() {
    Node longer = b.map(SELECT, b.map(LE, length, 16), ofEightOrMore(), ofSeventeenOrMore());
    Node fourOrMore = mix(plus(length, times(fetch(word(0), 4), word(8))), fetch(fromEnd(4), 4));
    return b.map(
        SELECT,
        b.map(LT, length, 4),
        ofFewerThanFour(),
        b.map(SELECT, b.map(LT, length, 8), fourOrMore, longer));
  }

  private Node ofFewerThanFour() {
    Node y = plus(fetch(word(0), 1), times(fetch(b.map(SHIFT_RIGHT, length, 1), 1), word(256)));
    Node z = plus(length, times(fetch(fromEnd(1), 1), word(4)));
    return times(stir(b.map(XOR, times(y, word(K2)), times(z, word(K0)))), word(K2));
  }

  private Node ofEightOrMore() {
    Node head = plus(fetch(word(0), 8), word(K2));
    Node tail = fetch(fromEnd(8), 8);
    return mix(
        plus(times(rotate(tail, 37), multiplier), head),
        times(plus(rotate(head, 25), tail), multiplier));
  }

  private Node ofSeventeenOrMore() {
    Node head = times(fetch(word(0), 8), word(K1));
    Node second = fetch(word(8), 8);
    Node tail = times(fetch(fromEnd(8), 8), multiplier);
    Node before = times(fetch(fromEnd(16), 8), word(K2));
    return mix(
        plus(plus(rotate(plus(head, second), 43), rotate(tail, 30)), before),
        plus(plus(head, rotate(plus(second, word(K2)), 18)), tail));
  }

  /** So many characters from a position, as a little-endian number. */
  private Node fetch(Node start, int count) {
    Node offsets = b.constant(Tensor.ofLongs(Type.of(U64, count), i -> i));
    Node position = plus(start, offsets);
    Node place = b.map(MIN, b.map(SUB, fromEnd(1), position), MAX_DIGITS - 1);
    Node digit = b.map(REM, b.map(DIV, magnitude, b.take(powers, place, 0)), 10);
    Node character =
        b.map(
            SELECT,
            b.map(AND, negative, b.map(EQ, position, 0)),
            word('-'),
            plus(digit, word('0')));
    return sum(b.map(SHIFT_LEFT, character, times(offsets, word(Byte.SIZE))));
  }

  private Node mix(Node u, Node v) {
    Node first = stir(times(b.map(XOR, u, v), multiplier));
    return times(stir(times(b.map(XOR, v, first), multiplier)), multiplier);
  }

  private Node stir(Node x) {
    return b.map(XOR, x, b.map(SHIFT_RIGHT, x, 47));
  }

  private Node rotate(Node x, int bits) {
    return b.map(OR, b.map(SHIFT_RIGHT, x, bits), b.map(SHIFT_LEFT, x, Long.SIZE - bits));
  }

  private Node fromEnd(int count) {
    return b.map(SUB, length, count);
  }

  private Node sum(Node x) {
    return b.reduce(ADD, x, List.of(x.rank() - 1));
  }

  private Node plus(Node x, Node y) {
    return b.map(ADD, x, y);
  }

  private Node times(Node x, Node y) {
    return b.map(MUL, x, y);
  }

  private Node word(long bits) {
    return b.constant(Tensor.ofLongs(Type.of(U64), i -> bits));
  }
}
