import java.util.Map;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.atomic.AtomicValue;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.shared.SharedCount;
import org.apache.curator.framework.recipes.shared.SharedValue;
import org.apache.curator.retry.RetryForever;

/** {@link SharedValue}, {@link SharedCount} and {@link DistributedAtomicLong}. */
final class SharedValues {
    private final CuratorFramework client;
    private final Started<SharedValue> values = new Started<>();
    private final Started<SharedCount> counts = new Started<>();

    SharedValues(CuratorFramework client) {
        this.client = client;
    }

    void register(Map<String, Peer.Family> families) {
        families.put("value", this::value);
        families.put("count", this::count);
        families.put("atomic", this::atomic);
    }

    /** A counter whose every change succeeds in the end. */
    static DistributedAtomicLong counter(CuratorFramework client, String path) {
        return new DistributedAtomicLong(client, path, new RetryForever(1));
    }

    private Object value(Request request) throws Exception {
        String path = request.path;
        switch (request.verb) {
            case "start" -> values.add(path, new SharedValue(client, path, request.data())).start();
            case "set" -> values.get(path).setValue(request.data());
            case "close" -> values.remove(path).close();
            default -> {
                SharedValue value = values.get(path);
                return switch (request.verb) {
                    case "get" -> value.getValue();
                    case "version" -> value.getVersionedValue().getVersion();
                    case "try-set" -> value.trySetValue(value.getVersionedValue(), request.data());
                    default -> request.unknown();
                };
            }
        }
        return null;
    }

    private Object count(Request request) throws Exception {
        String path = request.path;
        switch (request.verb) {
            case "start" -> counts.add(path, new SharedCount(client, path, request.number())).start();
            case "set" -> counts.get(path).setCount(request.number());
            case "close" -> counts.remove(path).close();
            default -> {
                SharedCount count = counts.get(path);
                return switch (request.verb) {
                    case "get" -> count.getCount();
                    case "version" -> count.getVersionedValue().getVersion();
                    case "try-set" -> count.trySetCount(count.getVersionedValue(), request.number());
                    default -> request.unknown();
                };
            }
        }
        return null;
    }

    private Object atomic(Request request) throws Exception {
        DistributedAtomicLong counter = counter(client, request.path);
        switch (request.verb) {
            case "set" -> counter.forceSet(Long.valueOf(request.word()));
            case "increment" -> {
                for (int left = request.number(); left > 0; left--) {
                    outcome(counter.increment());
                }
            }
            default -> {
                return switch (request.verb) {
                    case "get" -> counter.get().postValue();
                    case "add" -> outcome(counter.add(Long.valueOf(request.word())));
                    case "compare-and-set" ->
                        counter.compareAndSet(Long.valueOf(request.word()), Long.valueOf(request.word())).succeeded();
                    default -> request.unknown();
                };
            }
        }
        return null;
    }

    static long outcome(AtomicValue<Long> change) {
        if (!change.succeeded()) {
            throw new IllegalStateException("the counter was not changed");
        }
        return change.postValue();
    }
}
