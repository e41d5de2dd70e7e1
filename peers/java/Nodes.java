import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.nodes.GroupMember;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.zookeeper.CreateMode;

/** {@link CuratorCache}, {@link PersistentNode} and {@link GroupMember}. */
final class Nodes {
    private final CuratorFramework client;
    private final Started<CuratorCache> caches = new Started<>();
    private final Started<PersistentNode> nodes = new Started<>();
    private final Started<GroupMember> members = new Started<>();

    Nodes(CuratorFramework client) {
        this.client = client;
    }

    void register(Map<String, Peer.Family> families) {
        families.put("cache", this::cache);
        families.put("node", this::node);
        families.put("group", this::group);
    }

    /** Starts a cache of each subtree and waits for their first loads. */
    static List<CuratorCache> load(CuratorFramework client, List<String> paths) throws InterruptedException {
        CountDownLatch loaded = new CountDownLatch(paths.size());
        List<CuratorCache> started = paths.stream().map(path -> CuratorCache.build(client, path)).toList();
        for (CuratorCache cache : started) {
            cache.listenable().addListener(CuratorCacheListener.builder().forInitialized(loaded::countDown).build());
            cache.start();
        }
        loaded.await();
        return started;
    }

    private Object cache(Request request) throws Exception {
        String path = request.path;
        switch (request.verb) {
            case "start" -> caches.add(path, load(client, List.of(path)).get(0));
            case "close" -> caches.remove(path).close();
            case "dump" -> {
                return caches.get(path).stream().map(Nodes::entry).sorted().toList();
            }
            default -> request.unknown();
        }
        return null;
    }

    private Object node(Request request) throws Exception {
        String path = request.path;
        switch (request.verb) {
            case "start" -> {
                PersistentNode node = new PersistentNode(client, CreateMode.EPHEMERAL, false, path, request.data());
                nodes.add(path, node).start();
                if (!node.waitForInitialCreate(60, TimeUnit.SECONDS)) {
                    throw new TimeoutException("not created: " + path);
                }
            }
            case "set" -> nodes.get(path).setData(request.data());
            case "close" -> nodes.remove(path).close();
            default -> request.unknown();
        }
        return null;
    }

    private Object group(Request request) throws Exception {
        String path = request.path;
        switch (request.verb) {
            case "join" -> members.add(path, new GroupMember(client, path, request.word(), request.data())).start();
            case "set" -> members.get(path).setThisData(request.data());
            case "leave" -> members.remove(path).close();
            case "members" -> {
                return members.get(path).getCurrentMembers().entrySet().stream()
                        .map(member -> member.getKey() + "=" + Peer.text(member.getValue()))
                        .sorted()
                        .toList();
            }
            default -> request.unknown();
        }
        return null;
    }

    private static String entry(ChildData node) {
        return node.getPath() + "=" + Peer.text(node.getData());
    }
}
