package dev.fleetc.compiler.pass;

import dev.fleetc.compiler.ErrorCode;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Rewriter;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Verifier;
import dev.fleetc.compiler.pass.fusion.AttentionFusion;
import dev.fleetc.compiler.pass.fusion.ConcatPlacement;
import dev.fleetc.compiler.pass.fusion.SiblingOrder;
import dev.fleetc.compiler.pass.layout.DepthMultipliers;
import dev.fleetc.compiler.pass.layout.LayoutAssignment;
import dev.fleetc.compiler.pass.layout.PaddingPlacement;
import dev.fleetc.compiler.pass.layout.Repetitions;
import dev.fleetc.compiler.pass.layout.WindowSplitting;
import dev.fleetc.compiler.pass.quantized.DequantizeSinking;
import dev.fleetc.compiler.pass.quantized.IntegerContractions;
import dev.fleetc.compiler.pass.quantized.QuantizeHoisting;
import dev.fleetc.compiler.pass.quantized.RequantizeFolding;
import dev.fleetc.compiler.pass.quantized.UnsignedActivations;
import dev.fleetc.compiler.pass.simplify.CommonSubexpressions;
import dev.fleetc.compiler.pass.simplify.CompositeRecognition;
import dev.fleetc.compiler.pass.simplify.ConstantFolding;
import dev.fleetc.compiler.pass.simplify.HalfWeights;
import dev.fleetc.compiler.pass.simplify.LinearMapFolding;
import dev.fleetc.compiler.pass.simplify.ProjectionHoisting;
import dev.fleetc.compiler.pass.simplify.RegionTrimming;
import dev.fleetc.compiler.pass.simplify.ScaleFolding;
import dev.fleetc.compiler.pass.simplify.Simplification;
import dev.fleetc.compiler.pass.simplify.SliceHoisting;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;

/** The order of the passes, and their driver. */
public final class Passes {
  /** The driver runs a pass on regions too, unless the pass enters them itself. */
  record Pass(String name, UnaryOperator<Graph> run, boolean onRegions) {
    Pass(String name, UnaryOperator<Graph> run) {
      this(name, run, true);
    }
  }

  /** Two passes that must run in this order, and why. */
  record Order(Pass first, Pass second, String reason) {}

  static final Pass DEAD_CODE = new Pass("remove dead code", Graph::withoutDeadCode);
  static final Pass REGIONS = new Pass("trim regions", RegionTrimming::run);
  static final Pass FOLD = new Pass("fold constants", ConstantFolding::run);
  static final Pass SIMPLIFY = new Pass("simplify", Simplification::run);
  static final Pass PROJECTIONS = new Pass("hoist projections", ProjectionHoisting::run);
  static final Pass SHARE = new Pass("share common subexpressions", CommonSubexpressions::run);
  static final Pass COMPOSITES = new Pass("recognize composites", CompositeRecognition::run);
  static final Pass LAYOUT = new Pass("assign layouts", LayoutAssignment::run);
  static final Pass FOLD_SCALES = new Pass("fold scales into weights", ScaleFolding::run);
  static final Pass FOLD_MAPS = new Pass("fold linear maps", LinearMapFolding::run);
  static final Pass SLICES = new Pass("hoist slices", SliceHoisting::run);
  static final Pass PADDING = new Pass("place padding", PaddingPlacement::run);
  static final Pass WINDOWS = new Pass("split windows", WindowSplitting::run);
  static final Pass REPEATS = new Pass("broadcast repetitions", Repetitions::run);
  static final Pass SINK = new Pass("sink dequantization", DequantizeSinking::run);
  static final Pass HOIST = new Pass("hoist quantization", QuantizeHoisting::run);
  static final Pass UNSIGNED = new Pass("make activations unsigned", UnsignedActivations::run);
  static final Pass INTEGERS = new Pass("form integer contractions", IntegerContractions::run);
  static final Pass EXPAND = new Pass("expand small constants", ConstantFolding::expandSmall);
  static final Pass REQUANTIZE = new Pass("fold requantization", RequantizeFolding::run);
  static final Pass HALVES = new Pass("store weights in 16 bits", HalfWeights::run);
  static final Pass UNPAD = new Pass("absorb padding", PaddingPlacement::absorbLate);
  static final Pass MULTIPLIERS = new Pass("repeat channels", DepthMultipliers::run);
  static final Pass ATTENTION =
      new Pass("fuse attention", AttentionFusion::run, /* onRegions= */ false);
  static final Pass CONCATS =
      new Pass("place concatenations", ConcatPlacement::run, /* onRegions= */ false);
  static final Pass LIFT = new Pass("lift functions", Lifter::run, /* onRegions= */ false);

  static final Pass SIBLINGS = new Pass("order siblings", SiblingOrder::run);

  /**
   * The passes that every model takes, in order. Dead code is removed after each. Lifting comes
   * later, after any quantization.
   */
  static final List<Pass> OPTIMIZATION =
      List.of(
          DEAD_CODE,
          REGIONS,
          FOLD,
          SIMPLIFY,
          PROJECTIONS,
          REGIONS,
          SHARE,
          COMPOSITES,
          LAYOUT,
          SHARE,
          COMPOSITES,
          FOLD_SCALES,
          FOLD_MAPS,
          SLICES,
          PADDING,
          WINDOWS,
          REPEATS,
          SHARE);

  /** The passes that follow for a model that comes quantized. */
  static final List<Pass> QUANTIZED =
      List.of(SINK, HOIST, UNSIGNED, SHARE, INTEGERS, EXPAND, REQUANTIZE);

  static final List<Order> ORDERS =
      List.of(
          new Order(REGIONS, FOLD, "constants are folded inside the regions that they move into"),
          new Order(FOLD, SIMPLIFY, "rules look for plain constants"),
          new Order(REGIONS, PROJECTIONS, "what a loop passes on unchanged must be an invariant"),
          new Order(SHARE, COMPOSITES, "a pattern's repeated operand must be one node"),
          new Order(COMPOSITES, FOLD_SCALES, "a GELU's factors must not go into weights"),
          new Order(LAYOUT, FOLD_SCALES, "transposes stand between a convolution and its scale"),
          new Order(FOLD_SCALES, FOLD_MAPS, "no more than a bias may stand between two maps"),
          new Order(COMPOSITES, SLICES, "a slice must not come between the parts of a pattern"),
          new Order(LAYOUT, PADDING, "transposes stand between a pad and its convolution"),
          new Order(LAYOUT, REPEATS, "which axis is the last must be settled"),
          new Order(PADDING, SINK, "padding is placed for float convolutions alone"),
          new Order(SINK, HOIST, "a quantize cancels a dequantize only where it meets one"),
          new Order(UNSIGNED, INTEGERS, "the integer kernels read u8"),
          new Order(INTEGERS, EXPAND, "small weights must stay integers too"),
          new Order(EXPAND, REQUANTIZE, "the scales must be plain constants"));

  private Passes() {}

  /**
   * Optimizes a model into a flat, channels-last graph for each signature, with the same results.
   */
  public static Model optimize(Model model) {
    return optimize(model, (pass, result) -> {});
  }

  /** Optimizes a model, and shows the observer each pass's name and result. */
  public static Model optimize(Model model, BiConsumer<String, Model> observer) {
    Model optimized = run(OPTIMIZATION, model, observer);
    return comesQuantized(optimized) ? run(QUANTIZED, optimized, observer) : optimized;
  }

  /** Moves the quantizations of an optimized graph to where they cost least. */
  public static Graph placeQuantization(Graph graph) {
    return apply(REQUANTIZE, apply(HOIST, graph));
  }

  /** The last step before a variant is lifted: weights that came as 16-bit floats are so again. */
  public static Model storeHalves(Model model) {
    return model.mapGraphs(graph -> apply(HALVES, graph));
  }

  private static boolean comesQuantized(Model model) {
    return model.signatures().stream()
        .flatMap(signature -> signature.graph().allNodes())
        .anyMatch(node -> node.is(ScalarFn.DEQUANTIZE));
  }

  private static Model run(List<Pass> passes, Model model, BiConsumer<String, Model> observer) {
    Model current = model;
    for (Pass pass : passes) {
      current = current.mapGraphs(graph -> apply(pass, graph));
      observer.accept(pass.name(), current);
    }
    return current;
  }

  /**
   * Runs a pass on a graph and then on its regions, so that a region sees what the pass has moved
   * into it.
   */
  private static Graph everywhere(Pass pass, Graph graph) {
    Graph outer = pass.run().apply(graph).withoutDeadCode();
    if (!pass.onRegions()
        || outer.nodes().stream().allMatch(node -> node.op().regions().isEmpty())) {
      return outer;
    }
    return Rewriter.rewrite(
            outer,
            (b, old, copy) ->
                copy.op().regions().isEmpty()
                    ? copy
                    : b.add(
                        copy.op().mapRegions(region -> everywhere(pass, region)),
                        copy.operands(),
                        copy.type()))
        .withoutDeadCode();
  }

  static Graph apply(Pass pass, Graph graph) {
    try {
      Graph result = everywhere(pass, graph);
      Verifier.verify(result);
      return result;
    } catch (ModelException e) {
      throw e.at("in the pass '" + pass.name() + "'");
    } catch (RuntimeException e) {
      throw new ModelException(
          ErrorCode.INTERNAL, "the pass '" + pass.name() + "' failed: " + e, e);
    }
  }
}
