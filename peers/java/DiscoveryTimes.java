import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.x.discovery.ServiceCache;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.ServiceProvider;
import org.apache.curator.x.discovery.UriSpec;
import org.apache.curator.x.discovery.details.ServiceCacheListener;

/** Times the calls of service discovery, on a service that the benchmark has filled. */
final class DiscoveryTimes {
    private static final String NAME = "orders";
    private static final int CHOICES = 1000;

    private final String row;
    private final int size;
    private final int millis;
    private final String base;
    private final String hosts;

    DiscoveryTimes(Request request) {
        base = request.path;
        row = request.verb;
        size = request.number();
        millis = request.number();
        hosts = request.word();
    }

    List<Long> run() throws Exception {
        try (CuratorFramework first = Peer.connect(hosts, null);
                CuratorFramework second = Peer.connect(hosts, null);
                ServiceDiscovery<Void> discovery = start(first);
                ServiceDiscovery<Void> other = start(second)) {
            return switch (row) {
                case "register" -> repeat(() -> register(discovery));
                case "change" -> change(discovery, other);
                case "load" -> repeat(() -> load(discovery));
                case "choose" -> choose(discovery);
                default -> throw new IllegalArgumentException("unknown row: " + row);
            };
        }
    }

    private long register(ServiceDiscovery<Void> discovery) throws Exception {
        ServiceInstance<Void> instance = instance("timed", 8080);
        long start = System.nanoTime();
        discovery.registerService(instance);
        long time = System.nanoTime() - start;
        discovery.unregisterService(instance);
        return time;
    }

    private List<Long> change(ServiceDiscovery<Void> discovery, ServiceDiscovery<Void> other) throws Exception {
        discovery.registerService(instance("timed", 8080));
        try (ServiceCache<Void> cache = other.serviceCacheBuilder().name(NAME).build()) {
            cache.start();
            Semaphore told = new Semaphore(0);
            int[] port = {8080};
            long[] heard = {0};
            cache.addListener(new ServiceCacheListener() {
                @Override
                public void cacheChanged() {
                    heard[0] = System.nanoTime();
                    told.release();
                }

                @Override
                public void stateChanged(CuratorFramework client, ConnectionState state) {}
            });
            return repeat(() -> {
                ServiceInstance<Void> instance = instance("timed", port[0] ^= 1);
                long start = System.nanoTime();
                discovery.updateService(instance);
                check(told.tryAcquire(60, TimeUnit.SECONDS) && heard[0] > start, "the watcher missed a change");
                return heard[0] - start;
            });
        }
    }

    private long load(ServiceDiscovery<Void> discovery) throws Exception {
        long start = System.nanoTime();
        try (ServiceCache<Void> cache = discovery.serviceCacheBuilder().name(NAME).build()) {
            cache.start();
            check(cache.getInstances().size() == size, "the cache has another size");
            return System.nanoTime() - start;
        }
    }

    private List<Long> choose(ServiceDiscovery<Void> discovery) throws Exception {
        try (ServiceProvider<Void> provider = discovery.serviceProviderBuilder().serviceName(NAME).build()) {
            provider.start();
            return repeat(() -> {
                long start = System.nanoTime();
                for (int choice = 0; choice < CHOICES; choice++) {
                    check(provider.getInstance() != null, "no instance was chosen");
                }
                return System.nanoTime() - start;
            });
        }
    }

    private List<Long> repeat(Callable<Long> sample) throws Exception {
        List<Long> times = new ArrayList<>();
        long end = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        do {
            times.add(sample.call());
        } while (System.nanoTime() < end);
        return times;
    }

    private ServiceDiscovery<Void> start(CuratorFramework client) throws Exception {
        ServiceDiscovery<Void> discovery =
                ServiceDiscoveryBuilder.builder(Void.class).client(client).basePath(base).build();
        discovery.start();
        return discovery;
    }

    private static ServiceInstance<Void> instance(String id, int port) throws Exception {
        UriSpec uri = new UriSpec("{scheme}://{address}:{port}");
        return ServiceInstance.<Void>builder().name(NAME).id(id).address("127.0.0.1").port(port).uriSpec(uri).build();
    }

    private static void check(boolean condition, String otherwise) {
        if (!condition) {
            throw new IllegalStateException(otherwise);
        }
    }
}
