import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.framework.recipes.leader.Participant;

/** {@link LeaderLatch} and {@link LeaderSelector}. */
final class Elections {
    private final CuratorFramework client;
    private final Started<LeaderLatch> latches = new Started<>();
    private final Started<Candidate> candidates = new Started<>();

    /** Leads from its election until its selector is closed. */
    private final class Candidate extends LeaderSelectorListenerAdapter {
        final CountDownLatch elected = new CountDownLatch(1);
        final LeaderSelector selector;

        Candidate(String path, String id) {
            selector = new LeaderSelector(client, path, this);
            selector.setId(id);
        }

        @Override
        public void takeLeadership(CuratorFramework leader) throws InterruptedException {
            elected.countDown();
            Thread.sleep(Long.MAX_VALUE);
        }
    }

    Elections(CuratorFramework client) {
        this.client = client;
    }

    void register(Map<String, Peer.Family> families) {
        families.put("latch", this::latch);
        families.put("selector", this::selector);
    }

    private Object latch(Request request) throws Exception {
        String path = request.path;
        switch (request.verb) {
            case "join" -> latches.add(path, new LeaderLatch(client, path, request.text())).start();
            case "await" -> latches.get(path).await();
            case "resign" -> latches.remove(path).close();
            default -> {
                return switch (request.verb) {
                    case "leads" -> latches.get(path).hasLeadership();
                    case "leader" -> new LeaderLatch(client, path).getLeader().getId();
                    case "participants" -> ids(new LeaderLatch(client, path).getParticipants());
                    default -> request.unknown();
                };
            }
        }
        return null;
    }

    private Object selector(Request request) throws Exception {
        String path = request.path;
        switch (request.verb) {
            case "join" -> candidates.add(path, new Candidate(path, request.text())).selector.start();
            case "await" -> candidates.get(path).elected.await();
            case "resign" -> candidates.remove(path).selector.close();
            default -> {
                return switch (request.verb) {
                    case "leads" -> candidates.get(path).selector.hasLeadership();
                    case "leader" -> new Candidate(path, "").selector.getLeader().getId();
                    case "participants" -> ids(new Candidate(path, "").selector.getParticipants());
                    default -> request.unknown();
                };
            }
        }
        return null;
    }

    private static List<String> ids(Collection<Participant> participants) {
        return participants.stream().map(Participant::getId).toList();
    }
}
