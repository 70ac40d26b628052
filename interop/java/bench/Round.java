package bench;

/** One run of a workload, which prepares, calls measure once, and checks the outcome. */
final class Round {
  interface Job {
    void run() throws Exception;
  }

  interface Body {
    void run(Round round) throws Exception;
  }

  final int n;
  /** The result of a workload that is not measured from outside. */
  double value;

  private Round(int n) {
    this.n = n;
  }

  /** Runs job between two readings of the driver's meters. */
  void measure(Job job) throws Exception {
    System.out.println("ready");
    awaitOrder();
    job.run();
    System.out.println("done");
    awaitOrder();
  }

  /** Runs body each time the driver sends a line, and then ends the JVM. */
  static void serve(int n, Body body) {
    try {
      while (awaitOrder()) {
        var round = new Round(n);
        body.run(round);
        System.out.println("checked " + round.value);
      }
    } catch (Throwable e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  static void check(boolean ok, String fault) {
    if (!ok) {
      throw new IllegalStateException(fault);
    }
  }

  private static boolean awaitOrder() throws Exception {
    return System.in.read() == '\n';
  }
}
