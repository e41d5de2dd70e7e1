import java.io.File;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.server.DataTree;
import org.apache.zookeeper.server.persistence.FileTxnSnapLog;

/**
 * Saves a snapshot with one node, whose sequence counter has a given value.
 *
 * <p>Arguments: the data directory, the node's path, and the next number that it gives out.
 */
public final class CounterSnapshot {
    private CounterSnapshot() {}

    public static void main(String[] args) throws Exception {
        long zxid = 1;
        DataTree tree = new DataTree();
        tree.createNode(args[1], new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, 0, -1, zxid, 0);
        tree.setCversionPzxid(args[1], Integer.parseInt(args[2]), zxid);
        tree.lastProcessedZxid = zxid;
        File directory = new File(args[0]);
        new FileTxnSnapLog(directory, directory).save(tree, new ConcurrentHashMap<>(), true);
    }
}
