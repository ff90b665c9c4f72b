package dev.fleetc.io.frontend.decompose.layer;

import static dev.fleetc.compiler.ir.ScalarFn.ADD;
import static dev.fleetc.compiler.ir.ScalarFn.AND;
import static dev.fleetc.compiler.ir.ScalarFn.AT_LEAST;
import static dev.fleetc.compiler.ir.ScalarFn.AT_MOST;
import static dev.fleetc.compiler.ir.ScalarFn.DIV;
import static dev.fleetc.compiler.ir.ScalarFn.EQ;
import static dev.fleetc.compiler.ir.ScalarFn.EXP;
import static dev.fleetc.compiler.ir.ScalarFn.LE;
import static dev.fleetc.compiler.ir.ScalarFn.LT;
import static dev.fleetc.compiler.ir.ScalarFn.MAX;
import static dev.fleetc.compiler.ir.ScalarFn.MIN;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;
import static dev.fleetc.compiler.ir.ScalarFn.NOT;
import static dev.fleetc.compiler.ir.ScalarFn.OR;
import static dev.fleetc.compiler.ir.ScalarFn.SELECT;
import static dev.fleetc.compiler.ir.ScalarFn.SUB;
import static dev.fleetc.compiler.ir.tensor.DType.F32;
import static dev.fleetc.compiler.ir.tensor.DType.I32;
import static dev.fleetc.compiler.ir.tensor.DType.I64;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.io.frontend.decompose.math.Activations;
import dev.fleetc.io.frontend.decompose.tensor.Closures;
import dev.fleetc.io.frontend.decompose.tensor.DynamicSlices;
import dev.fleetc.io.frontend.decompose.tensor.Ordering;
import dev.fleetc.io.frontend.decompose.tensor.Shapes;
import dev.fleetc.io.frontend.decompose.tensor.Slices;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Greedy non-maximum suppression, for several independent rows at once. Each turn of one loop takes
 * every row's best box, and lowers the scores of those that it overlaps. The loop runs on a short
 * list of each row's best candidates, and on a longer one only if a box that was left out could
 * have been taken.
 */
public final class Suppression {
  /** The score of a box that is no candidate. */
  private static final double OUT = Double.NEGATIVE_INFINITY;

  /** The length of the first short list. */
  private static final int SHORT_LIST = 128;

  /** A list is tried if the boxes may be this many times as many. */
  private static final int LEAST_SAVING = 4;

  private static final int GROWTH = 8;
  private static final int LONGEST_LIST = 1024;

  /**
   * The scores after a box is taken, from each box's intersection over union with it. A score may
   * stay, move toward zero or drop out.
   */
  @FunctionalInterface
  public interface Rule {
    Node apply(Builder b, Node scores, Node overlaps);

    /** Drops the boxes whose overlap is above the threshold. */
    static Rule above(Node threshold) {
      return (b, scores, overlaps) -> only(b, b.map(NOT, b.map(LT, threshold, overlaps)), scores);
    }

    /** Soft suppression: scores decay by a Gaussian of the overlap, and drop out at the floor. */
    static Rule gaussian(Node sigma, Node floor) {
      return (b, scores, overlaps) -> {
        Node rate =
            b.map(
                SELECT,
                b.map(LE, sigma, 0),
                b.scalar(F32, 0),
                b.map(DIV, b.scalar(F32, -0.5), sigma));
        Node decayed =
            b.map(MUL, scores, b.map(EXP, b.map(MUL, b.map(MUL, rate, overlaps), overlaps)));
        return only(b, b.map(LT, floor, decayed), decayed);
      };
    }
  }

  /**
   * Turns each score that is no candidate's, and so each NaN, into minus infinity. It is applied
   * wherever scores are read, which costs less than storing its result for all boxes.
   */
  @FunctionalInterface
  public interface Filter {
    Node apply(Builder b, Node scores);

    static Filter above(Node floor) {
      return (b, scores) -> only(b, b.map(LT, floor, scores), scores);
    }
  }

  /**
   * What was taken, the best first, as [rows, places]. The places that are left have position 0.
   *
   * @param scores at the time of taking; minus infinity in the places that are left
   */
  public record Taken(Node positions, Node scores) {
    public Node isFilled(Builder b) {
      return b.map(LT, b.scalar(F32, OUT), scores);
    }

    /** The i64 number of boxes in each row. */
    public Node counts(Builder b) {
      return Shapes.squeeze(b, b.reduce(ADD, b.convert(isFilled(b), I64), List.of(1)), List.of(1));
    }

    /** Zero in the places that are left. The value may have more axes. */
    public Node orZero(Builder b, Node value) {
      return b.map(
          SELECT, Shapes.along(b, isFilled(b), 0, value.rank()), value, b.scalar(value.dtype(), 0));
    }
  }

  /** The best of several rows, and the i64 number of each one's row among those. */
  public record Merged(Taken taken, Node rows) {}

  private Suppression() {}

  /** The scores, with the boxes that do not meet a condition as no candidates. */
  public static Node only(Builder b, Node condition, Node scores) {
    return b.map(SELECT, condition, scores, b.scalar(F32, OUT));
  }

  /**
   * Takes at most so many boxes from each row. Of equal scores the first wins.
   *
   * @param boxes f32 [images, n, 4]: two opposite corners. Each image has equally many rows.
   * @param scores f32 [rows, n]
   */
  public static Taken take(
      Builder b, Node boxes, Node scores, Filter filter, Dim places, Rule rule) {
    b.requireAtLeast(places, Dim.ZERO);
    Dim images = boxes.dim(0);
    Dim each = scores.dim(0).exactQuotient(images).orElse(Dim.ONE);
    Node fitted = b.assume(boxes, List.of(images, scores.dim(1), Dim.of(4)));
    Node grouped = b.reshape(scores, List.of(images, each, scores.dim(1)));
    Taken taken = fromBest(b, fitted, grouped, filter, places, rule, SHORT_LIST);
    List<Dim> dims = List.of(scores.dim(0), places);
    return new Taken(b.reshape(taken.positions(), dims), b.reshape(taken.scores(), dims));
  }

  /** Tries a list of this length first. Scores are [images, rows, n], and boxes [images, n, 4]. */
  private static Taken fromBest(
      Builder b, Node boxes, Node scores, Filter filter, Dim places, Rule rule, int length) {
    boolean all =
        length > LONGEST_LIST || scores.dim(2).bounds().max() < (long) LEAST_SAVING * length;
    // A list is followed by the best box that it leaves out, and a turn needs a box to look at.
    int least = all ? 1 : length + 1;
    Node raw = filled(b, scores, least, Double.NaN);
    Node live = filter.apply(b, raw);
    List<Node> coordinates =
        Slices.split(b, Shapes.unsqueeze(b, boxes, List.of(1)), 3, Dim.list(1, 1, 1, 1)).stream()
            .map(part -> filled(b, Shapes.squeeze(b, part, List.of(3)), least, 0))
            .toList();
    if (all) {
      return fromAll(b, coordinates, live, places, rule);
    }
    Node best = b.slice(b.sort(Ordering.descending(b, live), 2), 2, Dim.ZERO, 1, Dim.of(least));
    Node leftOut =
        filter.apply(b, Ordering.take(b, raw, b.slice(best, 2, Dim.of(length), 1, Dim.ONE), 2));
    // In their first order, the boxes break ties as they would among all.
    Node head = b.slice(best, 2, Dim.ZERO, 1, Dim.of(length));
    Node listed = Ordering.take(b, head, b.sort(b.convert(head, I32), 2), 2);
    UnaryOperator<Node> list = x -> Ordering.take(b, b.broadcast(x, live.dims()), listed, 2);
    Taken taken =
        fromAll(
            b,
            coordinates.stream().map(list).toList(),
            filter.apply(b, list.apply(raw)),
            places,
            rule);
    Node positions = taken.orZero(b, Ordering.take(b, listed, taken.positions(), 2));

    Node beaten = b.map(LT, b.map(MAX, leftOut, 0), b.reduce(MIN, taken.scores(), List.of(2)));
    Node settled = b.reduce(AND, b.map(OR, b.map(EQ, leftOut, OUT), beaten), Builder.axes(3));
    List<Node> chosen =
        Closures.conditional(
            b,
            b.reshape(settled, List.of()),
            (inner, none) -> List.of(positions, taken.scores()),
            (inner, none) -> {
              Taken longer = fromBest(inner, boxes, scores, filter, places, rule, GROWTH * length);
              return List.of(longer.positions(), longer.scores());
            });
    return new Taken(chosen.get(0), chosen.get(1));
  }

  /** With at least so many boxes in each row. */
  private static Node filled(Builder b, Node x, int least, double filler) {
    Dim missing = Dim.of(least).minus(x.dim(2)).max(Dim.ZERO);
    return b.pad(x, b.scalar(F32, filler), Dim.list(0, 0, 0), List.of(Dim.ZERO, Dim.ZERO, missing));
  }

  private static Taken fromAll(
      Builder b, List<Node> coordinates, Node live, Dim places, Rule rule) {
    List<Node> edges = edges(b, coordinates);
    List<Dim> grid = List.of(places, live.dim(0), live.dim(1));
    List<Node> last =
        Closures.loop(
            b,
            List.of(
                b.size(Dim.ZERO),
                live,
                b.broadcast(b.scalar(I64, 0), grid),
                b.broadcast(b.scalar(F32, OUT), grid),
                b.reduce(MAX, live, List.of(2))),
            (inner, state) -> {
              Node best = inner.reshape(inner.reduce(MAX, state.get(4), List.of(0, 1)), List.of());
              return List.of(
                  inner.map(
                      AND,
                      inner.map(LT, state.get(0), inner.size(places)),
                      inner.map(LT, inner.scalar(F32, OUT), best)));
            },
            (inner, state) -> turn(inner, edges, state, rule));
    return new Taken(
        b.transpose(last.get(2), List.of(1, 2, 0)), b.transpose(last.get(3), List.of(1, 2, 0)));
  }

  /** Merges each run of so many rows, such as an image's classes, into one of so many places. */
  public static Merged merge(Builder b, Taken taken, Dim runs, Dim rows, Dim places) {
    Dim each = taken.scores().dim(1);
    List<Dim> flat = List.of(runs, rows.times(each));
    List<Dim> missing = List.of(Dim.ZERO, places.minus(flat.get(1)).max(Dim.ZERO));
    Node scores =
        b.pad(b.reshape(taken.scores(), flat), b.scalar(F32, OUT), Dim.list(0, 0), missing);
    Node positions =
        b.pad(b.reshape(taken.positions(), flat), b.scalar(I64, 0), Dim.list(0, 0), missing);
    List<Node> top = Ordering.topK(b, scores, places);
    Taken best = new Taken(Ordering.take(b, positions, top.get(1), 1), top.get(0));
    return new Merged(best, best.orZero(b, b.map(DIV, top.get(1), b.size(each))));
  }

  /**
   * The state is the turn, the scores, the positions and scores taken, and each row's best score.
   */
  private static List<Node> turn(Builder b, List<Node> edges, List<Node> state, Rule rule) {
    Node turn = state.get(0);
    Node live = state.get(1);
    Node score = state.get(4);
    Node numbers = b.convert(b.iota(List.of(Dim.ONE, Dim.ONE, live.dim(2)), 2), I32);
    Node hits = b.map(SELECT, b.map(LT, live, score), b.scalar(I32, Integer.MAX_VALUE), numbers);
    Node first = b.reduce(MIN, hits, List.of(2));
    Node best = b.convert(first, I64);
    List<Node> chosen =
        edges.stream()
            .map(edge -> Ordering.take(b, b.broadcast(edge, live.dims()), best, 2))
            .toList();
    Node others = b.map(NOT, b.map(EQ, numbers, first));
    Node next = only(b, others, rule.apply(b, live, overlaps(b, edges, chosen)));
    return List.of(
        b.map(ADD, turn, 1),
        next,
        DynamicSlices.writeRow(b, state.get(2), Shapes.squeeze(b, best, List.of(2)), turn),
        DynamicSlices.writeRow(b, state.get(3), Shapes.squeeze(b, score, List.of(2)), turn),
        b.reduce(MAX, next, List.of(2)));
  }

  /** Each box's low ends along the two axes, then its high ends, and then its area. */
  private static List<Node> edges(Builder b, List<Node> coordinates) {
    List<Node> ends =
        Stream.of(MIN, MAX)
            .flatMap(
                end ->
                    Stream.of(0, 1)
                        .map(axis -> b.map(end, coordinates.get(axis), coordinates.get(axis + 2))))
            .toList();
    return Stream.concat(ends.stream(), Stream.of(area(b, ends))).toList();
  }

  /** A box without area overlaps nothing. */
  private static Node overlaps(Builder b, List<Node> some, List<Node> others) {
    List<Node> common =
        Builder.axes(4).stream()
            .map(i -> b.map(i < 2 ? AT_LEAST : AT_MOST, some.get(i), others.get(i)))
            .toList();
    Node shared = area(b, common);
    Node union = b.map(SUB, b.map(ADD, some.get(4), others.get(4)), shared);
    return b.map(SELECT, b.map(LE, shared, 0), b.scalar(F32, 0), b.map(DIV, shared, union));
  }

  private static Node area(Builder b, List<Node> edges) {
    return b.map(
        MUL,
        Activations.relu(b, b.map(SUB, edges.get(2), edges.get(0))),
        Activations.relu(b, b.map(SUB, edges.get(3), edges.get(1))));
  }
}
