package dev.fleetc.compiler.quantize;

import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Signature;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/** Quantizes as much of a model as keeps its float outputs within a signal-to-noise ratio. */
public final class Gate {
  public static final double DEFAULT_MIN_SQNR_DB = 20;

  /** A flat model that is ready for lifting, and must not be optimized again. */
  public record Result(Model model, Report report) {}

  private final Model model;
  private final Ranges ranges;
  private final Layers layers;
  private final Scheme scheme;
  private final double minSqnrDb;
  private final Predicate<String> keptInFloat;
  private Map<Layer, double[]> blame = Map.of();

  private Gate(Model model, Ranges ranges, double minSqnrDb, Predicate<String> keptInFloat) {
    this.keptInFloat = keptInFloat;
    this.model = model;
    this.ranges = ranges;
    this.layers = new Layers(model.main().graph());
    this.scheme = new Scheme(layers, ranges);
    this.minSqnrDb = minSqnrDb;
  }

  /**
   * The int8 variant of an optimized model, for which {@link Calibration#reasonToSkip} has no
   * reason. Only the default signature is quantized, since the samples are calls of that one.
   */
  public static Result run(
      Model model, Ranges ranges, Samples evaluation, Engine engine, double minSqnrDb)
      throws IOException {
    return run(model, ranges, evaluation, engine, minSqnrDb, source -> false);
  }

  /** The same, leaving in float the contractions whose source names the predicate accepts. */
  public static Result run(
      Model model,
      Ranges ranges,
      Samples evaluation,
      Engine engine,
      double minSqnrDb,
      Predicate<String> keptInFloat)
      throws IOException {
    return new Gate(model, ranges, minSqnrDb, keptInFloat).search(engine, evaluation);
  }

  private Result search(Engine engine, Samples samples) throws IOException {
    List<Layer> chosen =
        layers.candidates().stream()
            .filter(l -> !keptInFloat.test(l.contraction().source()))
            .toList();
    Retreat retreat = null;
    Workload workload = new Workload(layers.graph(), samples);
    while (true) {
      Model variant = quantize(chosen);
      Evaluation measured;
      // Both are loaded anew, so that they start from the same state.
      try (Engine.Session original = engine.load(model);
          Engine.Session session = engine.load(variant)) {
        measured = new Evaluation(layers.graph(), original, session, samples);
      }
      if (chosen.isEmpty() || passes(measured)) {
        return new Result(variant, report(Set.copyOf(chosen), measured, workload));
      }
      if (retreat == null) {
        blame = new Simulation(layers, scheme).measure(engine, samples, measured.count(), workload);
        retreat = new Retreat(chosen, blame, workload, minSqnrDb);
      }
      chosen = retreat.from(chosen, measured);
    }
  }

  private Model quantize(List<Layer> chosen) {
    List<Signature> signatures = new ArrayList<>(model.signatures());
    signatures.set(0, model.main().withGraph(Quantizer.quantize(layers, scheme, chosen)));
    return new Model(signatures);
  }

  private boolean passes(Evaluation measured) {
    return measured.judged().stream().allMatch(i -> measured.output(i).sqnrDb() >= minSqnrDb);
  }

  private Report report(Set<Layer> chosen, Evaluation measured, Workload workload) {
    Map<Node, Layer> candidates = new HashMap<>();
    layers.candidates().forEach(layer -> candidates.put(layer.contraction(), layer));
    List<Report.Contraction> rows = new ArrayList<>();
    double all = 0;
    double quantized = 0;
    for (Node node : layers.contractions()) {
      Optional<Layer> layer = Optional.ofNullable(candidates.get(node));
      Grid grid = layer.map(l -> scheme.grid(l.activation())).orElse(new Grid(0, 0));
      Optional<String> reason =
          layers
              .obstacle(node)
              .or(() -> layer.filter(l -> !chosen.contains(l)).map(l -> whyFloat(l, measured)));
      double work = workload.of(node);
      all += work;
      quantized += reason.isEmpty() ? work : 0;
      rows.add(
          new Report.Contraction(
              node.source(),
              reason.isEmpty() ? "int8" : "float",
              grid.scale(),
              grid.zeroPoint(),
              Math.round(work),
              reason.orElse("")));
    }
    double fraction = all == 0 ? 0 : quantized / all;
    return new Report(
        minSqnrDb, outputs(measured), rows, fraction, fraction, ranges.samples(), measured.count());
  }

  private List<Report.Output> outputs(Evaluation measured) {
    Graph graph = layers.graph();
    List<Integer> judged = measured.judged();
    List<Report.Output> outputs = new ArrayList<>();
    for (int i = 0; i < graph.results().size(); i++) {
      if (graph.results().get(i).dtype().isFloat()) {
        Noise noise = measured.output(i);
        outputs.add(
            new Report.Output(
                model.main().outputs().get(i),
                noise.sqnrDb(),
                noise.isExercised(),
                judged.contains(i)));
      }
    }
    return outputs;
  }

  private String whyFloat(Layer layer, Evaluation measured) {
    if (keptInFloat.test(layer.contraction().source())) {
      return "quantization.specs says none";
    }
    double[] ratios = blame.get(layer);
    int worst =
        measured.judged().stream().max(Comparator.comparingDouble(i -> ratios[i])).orElseThrow();
    return String.format(
        Locale.ROOT,
        "stepped back by the accuracy gate: in int8, it alone leaves '%s' at %.1f dB",
        model.main().outputs().get(worst),
        -10 * StrictMath.log10(ratios[worst]));
  }
}
