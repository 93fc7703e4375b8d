import java.io.File;
import weka.classifiers.Classifier;
import weka.classifiers.Evaluation;
import weka.classifiers.meta.AdaBoostM1;
import weka.classifiers.meta.RandomCommittee;
import weka.classifiers.trees.J48;
import weka.core.Instances;
import weka.core.SerializationHelper;
import weka.core.converters.ArffLoader;

/** The Weka peers, in a warm JVM: `WithWeka TASK` prints one JSON line. */
public class WithWeka {
    public static void main(String[] args) throws Exception {
        String task = args[0];
        Instances train = readTable("train.arff");
        for (int round = 0; round < 3; round++) {
            fitClassifier(task, new Instances(train, 0, 2000));
        }
        long start = System.nanoTime();
        boolean withFiles = task.startsWith("train-");
        Classifier model = fitClassifier(task, withFiles ? readTable("train.arff") : train);
        if (withFiles) {
            SerializationHelper.write("peer.model", model);
        }
        double seconds = (System.nanoTime() - start) / 1e9;
        Evaluation evaluation = new Evaluation(train);
        evaluation.evaluateModel(model, readTable("test.arff"));
        double accuracy = evaluation.pctCorrect() / 100;
        System.out.println("{\"seconds\": " + seconds + ", \"check\": " + accuracy + "}");
    }

    private static Instances readTable(String name) throws Exception {
        ArffLoader loader = new ArffLoader();
        loader.setFile(new File(name));
        Instances rows = loader.getDataSet();
        rows.setClassIndex(rows.numAttributes() - 1);
        return rows;
    }

    private static Classifier fitClassifier(String task, Instances rows) throws Exception {
        AdaBoostM1 boosted = new AdaBoostM1();
        boosted.setClassifier(new J48());
        Classifier model = task.endsWith("committee") ? new RandomCommittee() : boosted;
        model.buildClassifier(rows);
        return model;
    }
}
