import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Map;
import java.util.Queue;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;

/** {@link InterProcessSemaphoreV2}. */
final class Semaphores {
    private final CuratorFramework client;
    private final Started<Queue<Lease>> leases = new Started<>();

    Semaphores(CuratorFramework client) {
        this.client = client;
    }

    void register(Map<String, Peer.Family> families) {
        families.put("semaphore", this::run);
    }

    private Object run(Request request) throws Exception {
        Queue<Lease> held = leases.getOrStart(request.path, ArrayDeque::new);
        switch (request.verb) {
            case "acquire" -> held.addAll(open(request).acquire(request.number()));
            case "try" -> {
                Collection<Lease> granted = open(request).acquire(request.number(), request.number(), MILLISECONDS);
                return granted != null && held.addAll(granted);
            }
            case "release" -> {
                for (int left = request.number(); left > 0; left--) {
                    held.remove().close();
                }
            }
            default -> request.unknown();
        }
        return null;
    }

    private InterProcessSemaphoreV2 open(Request request) {
        return new InterProcessSemaphoreV2(client, request.path, request.number());
    }
}
