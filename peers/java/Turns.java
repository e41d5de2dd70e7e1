import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMultiLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;

/** What one cycle of a workload means for each recipe. */
final class Turns {
    interface Turn {
        void take(Workload.Cycle cycle) throws Exception;
    }

    private Turns() {}

    static Turn open(Workload workload, CuratorFramework client, String path) {
        String recipe = workload.setting("recipe");
        return switch (recipe) {
            case "mutex" -> lock(new InterProcessMutex(client, path), workload.number("nested"));
            case "multi-lock" -> lock(new InterProcessMultiLock(client, members(path, workload.number("width"))), 0);
            case "read-write" -> readWrite(new InterProcessReadWriteLock(client, path));
            case "semaphore" -> semaphore(new InterProcessSemaphoreV2(client, path, workload.number("permits")));
            case "latch" -> latch(client, path);
            case "selector" -> selector(client, path);
            case "counter" -> counter(SharedValues.counter(client, path));
            case "cache" -> cache(client, path, workload.number("nodes"));
            default -> throw new IllegalArgumentException("unknown recipe: " + recipe);
        };
    }

    private static List<String> members(String path, int width) {
        return IntStream.range(0, width).mapToObj(member -> String.format("%s-%03d", path, member)).toList();
    }

    private static Turn lock(InterProcessLock lock, int nested) {
        return cycle -> {
            lock.acquire();
            cycle.hold(() -> {
                for (int done = 0; done < nested; done++) {
                    lock.acquire();
                    lock.release();
                }
                return null;
            });
            lock.release();
        };
    }

    private static Turn readWrite(InterProcessReadWriteLock pair) {
        Turn read = lock(pair.readLock(), 0);
        Turn write = lock(pair.writeLock(), 0);
        return cycle -> (cycle.shared ? read : write).take(cycle);
    }

    private static Turn semaphore(InterProcessSemaphoreV2 semaphore) {
        return cycle -> {
            Lease lease = semaphore.acquire();
            cycle.hold();
            lease.close();
        };
    }

    private static Turn latch(CuratorFramework client, String path) {
        return cycle -> {
            try (LeaderLatch latch = new LeaderLatch(client, path, "bench")) {
                latch.start();
                latch.await();
                cycle.hold();
            }
        };
    }

    private static Turn selector(CuratorFramework client, String path) {
        // One thread, which ends by itself once the workload is over.
        ExecutorService thread = new ThreadPoolExecutor(0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<>());
        return cycle -> {
            LeaderSelectorListenerAdapter leader = new LeaderSelectorListenerAdapter() {
                @Override
                public void takeLeadership(CuratorFramework elected) {
                    cycle.hold();
                }
            };
            try (LeaderSelector selector = new LeaderSelector(client, path, thread, leader)) {
                selector.start();
                // This is queued behind the selector's work, so it runs after the release.
                thread.submit(() -> {}).get();
            }
        };
    }

    private static Turn counter(DistributedAtomicLong counter) {
        return cycle -> {
            cycle.outcome = SharedValues.outcome(counter.increment());
            cycle.hold();
        };
    }

    private static Turn cache(CuratorFramework client, String path, int nodes) {
        return cycle -> {
            long before = liveHeap();
            cycle.ask();
            // One cache of Curator 5.4 drops nodes past 65,535 reads in flight, so each branch gets its own.
            List<String> branches = client.getChildren().forPath(path).stream().map(name -> path + "/" + name).toList();
            List<CuratorCache> caches = Nodes.load(client, branches);
            cycle.hold();
            cycle.outcome = Math.max(0, liveHeap() - before);
            int cached = 1 + caches.stream().mapToInt(CuratorCache::size).sum();
            caches.forEach(CuratorCache::close);
            if (cached != nodes) {
                throw new IllegalStateException("cached " + cached + " of " + nodes + " nodes");
            }
        };
    }

    private static long liveHeap() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }
}
