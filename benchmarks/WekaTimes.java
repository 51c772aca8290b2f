import java.util.Arrays;
import weka.classifiers.Classifier;
import weka.core.Instances;
import weka.core.converters.ConverterUtils.DataSource;

/** Prints the median seconds to fit and to predict. Arguments: an ARFF file, a classifier, its options. */
public class WekaTimes {
    public static void main(String[] args) throws Exception {
        Instances data = DataSource.read(args[0]);
        data.setClassIndex(data.numAttributes() - 1);
        double[] fits = new double[7], predictions = new double[7];
        for (int round = 0; round < fits.length; round++) {
            Classifier model = Classifier.forName(args[1], Arrays.copyOfRange(args, 2, args.length));
            long start = System.nanoTime();
            model.buildClassifier(data);
            long fitted = System.nanoTime();
            for (int row = 0; row < data.numInstances(); row++) model.distributionForInstance(data.instance(row));
            fits[round] = (fitted - start) / 1e9;
            predictions[round] = (System.nanoTime() - fitted) / 1e9;
        }
        Arrays.sort(fits);
        Arrays.sort(predictions);
        System.out.println(fits[3] + " " + predictions[3]);
    }
}
