import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.Map;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;

/** {@link DistributedBarrier} and {@link DistributedDoubleBarrier}. */
final class Barriers {
    private final CuratorFramework client;
    private final Started<DistributedDoubleBarrier> entered = new Started<>();

    Barriers(CuratorFramework client) {
        this.client = client;
    }

    void register(Map<String, Peer.Family> families) {
        families.put("barrier", this::single);
        families.put("double-barrier", this::twofold);
    }

    private Object single(Request request) throws Exception {
        DistributedBarrier barrier = new DistributedBarrier(client, request.path);
        switch (request.verb) {
            case "set" -> barrier.setBarrier();
            case "remove" -> barrier.removeBarrier();
            case "await" -> barrier.waitOnBarrier();
            case "try" -> {
                return barrier.waitOnBarrier(request.number(), MILLISECONDS);
            }
            default -> request.unknown();
        }
        return null;
    }

    private Object twofold(Request request) throws Exception {
        String path = request.path;
        switch (request.verb) {
            case "enter" -> entered.add(path, new DistributedDoubleBarrier(client, path, request.number())).enter();
            case "leave" -> entered.remove(path).leave();
            default -> request.unknown();
        }
        return null;
    }
}
