import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.curator.framework.CuratorFramework;

/** Runs a benchmark workload with a thread for each task, and records every cycle. */
final class Workload {
    /** A sleep overshoots, so the end of a hold is spent spinning. */
    private static final long SPIN_NANOS = 200_000;

    private final String path;
    private final Map<String, String> settings = new HashMap<>();
    private final AtomicLong freshLocks = new AtomicLong();
    private final long origin = System.nanoTime();
    private final long holdNanos;

    /** One pass of one task through a recipe. */
    final class Cycle {
        int client;
        long lock;
        boolean shared;
        long asked;
        long granted;
        long released;
        long outcome;

        /** Starts the clock, or starts it again after a preparation. */
        void ask() {
            asked = now();
        }

        void hold() {
            granted = now();
            finishHold();
        }

        void hold(Callable<?> work) throws Exception {
            granted = now();
            work.call();
            finishHold();
        }

        private void finishHold() {
            long until = granted + holdNanos;
            for (released = now(); released < until; released = now()) {
                LockSupport.parkNanos(until - released - SPIN_NANOS);
            }
        }

        @Override
        public String toString() {
            return client + "," + lock + "," + (shared ? 1 : 0) + "," + asked + "," + granted + "," + released + ","
                    + outcome;
        }
    }

    Workload(Request request) {
        path = request.path;
        for (String setting : request.text().split(" ")) {
            String[] parts = setting.split("=", 2);
            settings.put(parts[0], parts[1]);
        }
        holdNanos = number("hold_micros") * 1000L;
    }

    String setting(String name) {
        return settings.get(name);
    }

    int number(String name) {
        return Integer.parseInt(setting(name));
    }

    List<Cycle> run() throws Exception {
        int[] crowds = Arrays.stream(setting("tasks").split(",")).mapToInt(Integer::parseInt).toArray();
        CyclicBarrier start = new CyclicBarrier(Arrays.stream(crowds).sum());
        ExecutorService threads = Executors.newCachedThreadPool();
        List<CuratorFramework> clients = new ArrayList<>();
        List<Callable<List<Cycle>>> tasks = new ArrayList<>();
        try {
            for (int crowd : crowds) {
                int index = clients.size();
                CuratorFramework client = Peer.connect(setting("connect"), null);
                clients.add(client);
                for (int member = 0; member < crowd; member++) {
                    int task = tasks.size();
                    tasks.add(() -> {
                        start.await();
                        return work(client, index, task);
                    });
                }
            }
            List<Cycle> history = new ArrayList<>();
            for (Future<List<Cycle>> task : threads.invokeAll(tasks)) {
                history.addAll(task.get());
            }
            return history;
        } finally {
            // Closing a client sleeps for 100 ms, so all are closed at once.
            threads.invokeAll(clients.stream().map(client -> Executors.callable(client::close)).toList());
            threads.shutdown();
        }
    }

    private List<Cycle> work(CuratorFramework client, int index, int task) throws Exception {
        boolean fresh = number("fresh") == 1;
        int writeEvery = number("write_every");
        long deadline = now() + number("millis") * 1_000_000L;
        List<Cycle> history = new ArrayList<>();
        Turns.Turn turn = null;
        do {
            Cycle cycle = new Cycle();
            cycle.client = index;
            cycle.lock = fresh ? freshLocks.getAndIncrement() : 0;
            cycle.shared = (task + history.size()) % writeEvery != 0;
            if (fresh || turn == null) {
                turn = Turns.open(this, client, path + "/" + cycle.lock);
            }
            cycle.ask();
            turn.take(cycle);
            history.add(cycle);
        } while (now() < deadline);
        return history;
    }

    private long now() {
        return System.nanoTime() - origin;
    }
}
