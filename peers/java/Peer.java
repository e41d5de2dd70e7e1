import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.ExponentialBackoffRetry;

/** Curator behind the line protocol that the Rust crate `peers` documents. */
final class Peer {
    /** The commands that start with one word. */
    interface Family {
        /** Returns the answer, or null for an empty one. */
        Object run(Request request) throws Exception;
    }

    private Peer() {}

    public static void main(String[] arguments) throws Exception {
        BlockingQueue<String> lines = readUntilParentGoes();
        CuratorFramework client = connect(arguments[0], arguments[1].isEmpty() ? null : arguments[1]);
        Map<String, Family> families = families(client);
        PrintStream out = new PrintStream(System.out, true, UTF_8);
        out.println("ok ");
        // Curator's locks belong to a thread, so this one runs every command.
        while (true) {
            String line = lines.take();
            try {
                Request request = new Request(line);
                Family family = families.getOrDefault(request.family, Request::unknown);
                out.println("ok " + text(family.run(request)));
            } catch (Exception error) {
                out.println("error " + text(error));
            }
        }
    }

    static CuratorFramework connect(String hosts, String namespace) throws InterruptedException {
        CuratorFramework client = CuratorFrameworkFactory.builder()
                .connectString(hosts)
                .namespace(namespace)
                .retryPolicy(new ExponentialBackoffRetry(100, 5))
                // The tracker would learn the servers' own addresses and go around a proxy.
                .ensembleTracker(false)
                .build();
        client.start();
        if (!client.blockUntilConnected(60, TimeUnit.SECONDS)) {
            throw new IllegalStateException("no server answers at " + hosts);
        }
        return client;
    }

    private static Map<String, Family> families(CuratorFramework client) {
        Map<String, Family> families = new HashMap<>();
        new Locks(client).register(families);
        new Semaphores(client).register(families);
        new Elections(client).register(families);
        new Barriers(client).register(families);
        new SharedValues(client).register(families);
        new Nodes(client).register(families);
        families.put("discovery", new Discovery(client)::run);
        families.put("discovery-time", request -> new DiscoveryTimes(request).run());
        families.put("workload", request -> new Workload(request).run());
        return families;
    }

    /** Reads on its own thread, so that the end of input ends the process even while a command blocks. */
    private static BlockingQueue<String> readUntilParentGoes() {
        BlockingQueue<String> lines = new LinkedBlockingQueue<>();
        Thread reader = new Thread(() -> {
            new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().forEach(lines::add);
            Runtime.getRuntime().halt(0);
        });
        reader.setDaemon(true);
        reader.start();
        return lines;
    }

    static String text(Object answer) {
        if (answer instanceof Collection<?> items) {
            return items.stream().map(Peer::text).collect(Collectors.joining(" "));
        }
        if (answer instanceof byte[] data) {
            return text(new String(data, UTF_8));
        }
        return answer == null ? "" : answer.toString().replace('\n', ' ');
    }
}
