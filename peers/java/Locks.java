import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMultiLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreMutex;
import org.apache.curator.framework.recipes.locks.Revoker;

/** Everything that implements {@link InterProcessLock}. */
final class Locks {
    private final CuratorFramework client;
    private final Started<InterProcessLock> locks = new Started<>();
    private final Started<InterProcessReadWriteLock> pairs = new Started<>();
    private final Started<Semaphore> revocations = new Started<>();

    Locks(CuratorFramework client) {
        this.client = client;
    }

    void register(Map<String, Peer.Family> families) {
        for (String family : List.of("mutex", "read", "write", "semaphore-mutex", "multi")) {
            families.put(family, this::run);
        }
    }

    private Object run(Request request) throws Exception {
        String name = request.family + " " + request.path;
        InterProcessLock lock = locks.getOrStart(name, () -> open(request.family, request.path));
        switch (request.verb) {
            case "acquire" -> lock.acquire();
            case "release" -> lock.release();
            case "update" -> update(lock, request.number(), Path.of(request.text()));
            case "try" -> {
                return lock.acquire(request.number(), MILLISECONDS);
            }
            default -> {
                return lock instanceof InterProcessMutex mutex ? runOnQueue(request, name, mutex) : request.unknown();
            }
        }
        return null;
    }

    private Object runOnQueue(Request request, String name, InterProcessMutex mutex) throws Exception {
        switch (request.verb) {
            case "participants" -> {
                return mutex.getParticipantNodes();
            }
            case "revocable" -> {
                Semaphore asked = revocations.add(name, new Semaphore(0));
                mutex.makeRevocable(revoked -> asked.release());
            }
            case "await-revoke" -> revocations.get(name).acquire();
            case "revoke" -> Revoker.attemptRevoke(client, mutex.getParticipantNodes().iterator().next());
            default -> request.unknown();
        }
        return null;
    }

    private InterProcessLock open(String family, String path) throws Exception {
        return switch (family) {
            case "read" -> pair(path).readLock();
            case "write" -> pair(path).writeLock();
            case "semaphore-mutex" -> new InterProcessSemaphoreMutex(client, path);
            case "multi" -> new InterProcessMultiLock(client, List.of(path.split(",")));
            default -> new InterProcessMutex(client, path);
        };
    }

    /** Both sides come from one object, or a writer could not downgrade. */
    private InterProcessReadWriteLock pair(String path) throws Exception {
        return pairs.getOrStart(path, () -> new InterProcessReadWriteLock(client, path));
    }

    private static void update(InterProcessLock lock, int times, Path counter) throws Exception {
        for (int done = 0; done < times; done++) {
            lock.acquire();
            try {
                Files.writeString(counter, Long.toString(Long.parseLong(Files.readString(counter).strip()) + 1));
            } finally {
                lock.release();
            }
        }
    }
}
